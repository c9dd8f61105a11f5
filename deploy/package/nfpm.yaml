# The .deb and the .rpm. `make dist` sets the variables, and fills dist/ first.
name: gridgate
version: ${VERSION}
version_schema: none
arch: ${ARCH}
platform: linux
section: net
priority: optional
maintainer: ${MAINTAINER}
license: Apache-2.0
description: |-
  gateway that makes a federation of computing sites look like one
  Grid clients reach it over GRAM, WS-GRAM, OGSA-BES or ARC REST. It maps them
  to accounts, and runs their jobs on batch systems, hosts or other grids.
recommends: [logrotate]
suggests: [fetch-crl]
umask: 0o022

overrides:
  deb: {depends: [passwd]}
  rpm: {depends: [shadow-utils]}

scripts:
  postinstall: deploy/package/postinstall
  preremove: deploy/package/preremove
  postremove: deploy/package/postremove

# gridgate.yaml is not among them: `gridgate init` writes it, so no upgrade has a version of its own to offer.
contents:
  - {src: "dist/gridgate-linux-${ARCH}", dst: /usr/bin/gridgate, expand: true}
  - {src: deploy/package/gridgate.service, dst: /usr/lib/systemd/system/gridgate.service}
  - {src: deploy/package/logrotate, dst: /etc/logrotate.d/gridgate, type: config|noreplace}
  - {dst: /etc/gridgate, type: dir}
  - {src: dist/extras/man/*, dst: /usr/share/man/man1/}
  - {src: dist/extras/gridgate.bash, dst: /usr/share/bash-completion/completions/gridgate}
  - {src: dist/extras/gridgate.fish, dst: /usr/share/fish/vendor_completions.d/gridgate.fish}
  - {src: dist/extras/gridgate.zsh, dst: /usr/share/zsh/vendor-completions/_gridgate, packager: deb}
  - {src: dist/extras/gridgate.zsh, dst: /usr/share/zsh/site-functions/_gridgate, packager: rpm}
  - {dst: /usr/share/doc/gridgate, type: dir}
  - {src: dist/extras/gridgate.schema.json, dst: /usr/share/doc/gridgate/gridgate.schema.json}
  - {src: LICENSE, dst: /usr/share/doc/gridgate/copyright}
  - {src: README.md, dst: /usr/share/doc/gridgate/README.md}
  - {src: docs, dst: /usr/share/doc/gridgate/docs, type: tree}
  - {src: deploy, dst: /usr/share/doc/gridgate/deploy, type: tree}

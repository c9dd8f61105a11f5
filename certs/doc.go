// Package certs proves who a caller is and maps it to an account. It reads grid credentials, verifies
// RFC 3820 proxy chains against a trust directory, VOMS attributes and bearer tokens, signs proxies,
// and applies the site's rules and
// grid-mapfile. Files that change on disk take effect on their next use.
package certs

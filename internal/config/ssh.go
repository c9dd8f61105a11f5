package config

import (
	"os"
	"regexp"
	"strings"

	"golang.org/x/crypto/ssh"
)

// SSH is the backend type that runs jobs on a plain host.
const SSH = "ssh"

// Login is how the gateway reaches a plain host, or a cluster's login node.
type Login struct {
	// Host is a name or an address, with a port if that is not 22.
	Host string `yaml:"host"`
	User string `yaml:"user"`
	// Key is a file that holds a private key.
	Key string `yaml:"key"`
	// HostKey is the host's public key, and KnownHosts a file that lists it. One is needed.
	HostKey    string `yaml:"host_key,omitempty"`
	KnownHosts string `yaml:"known_hosts,omitempty"`
	// Dir is the folder there that holds the jobs' files.
	Dir string `yaml:"dir,omitempty"`
	// MapAccounts runs each job as its owner's account for the backend, and not as User.
	MapAccounts bool `yaml:"map_accounts,omitempty"`
}

var sshAddress = regexp.MustCompile(`^([\w.-]+|\[[\w:.%]+\])(:\d{1,5})?$`)

func checkPlainHost(c *Config, b *Backend, key string, f *faults) {
	checkNoQueue(c, b, key, f)
	if b.SSH == nil {
		f.add(key, "a backend of type ssh needs ssh: {host: …, user: …, key: …, known_hosts: …}")
	}
	b.SSH.check(key+".ssh", f)
}

func (l *Login) check(key string, f *faults) {
	if l == nil {
		return
	}
	if !sshAddress.MatchString(l.Host) {
		f.add(key+".host", "%q must be a host's name or address, with :PORT if that is not 22", l.Host)
	}
	if l.User == "" || l.User == "root" {
		f.add(key+".user", "name an ordinary account on the host")
	}
	if l.Key == "" {
		f.add(key+".key", "name the file of a private key, such as one that ssh-keygen -t ed25519 -N '' makes")
	} else if info, err := os.Stat(l.Key); err == nil && info.Mode()&0o007 != 0 {
		f.add(key+".key", "every account, and so every job, has access to %s: run chmod o= on it", l.Key)
	}
	if (l.HostKey == "") == (l.KnownHosts == "") {
		f.add(key, "give either host_key or known_hosts, so that the host can be told from one that poses as it")
	} else if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(l.HostKey)); l.HostKey != "" && err != nil {
		f.add(key+".host_key", `must be a public key such as "ssh-ed25519 AAAA…", which the host has in /etc/ssh`)
	}
	if strings.HasPrefix(l.Dir, "~") {
		f.add(key+".dir", "leave out the ~: a relative path starts at the account's home")
	}
}

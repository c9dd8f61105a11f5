package batch

import "strings"

// Architecture gives JSDL's name for a machine as uname or a batch system names it. An unknown one gives "".
func Architecture(machine string) string {
	return map[string]string{
		"x86_64": "x86_64", "i686": "x86_32", "intel": "x86_32", "aarch64": "arm", "armv7l": "arm", "ppc64": "powerpc", "ppc64le": "powerpc",
	}[strings.ToLower(machine)]
}

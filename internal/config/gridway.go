package config

import (
	"net/url"
	"path"
	"slices"
	"strings"
)

// The backend types for a WS-GRAM service, a GridWay installation, and programs that speak its drivers' protocols.
const (
	WSGRAM  = "wsgram"
	GridWay = "gridway"
	Driver  = "driver"
)

// Drivers holds the commands of a backend of type driver.
type Drivers struct {
	Execution   Words `yaml:"execution,omitempty"`
	Transfer    Words `yaml:"transfer,omitempty"`
	Information Words `yaml:"information,omitempty"`
}

var (
	wsgramKind = kind{
		keys:  []string{"url", "edition", "factory_type", "credential", "storage_url", "info_url", "slots", "queue", "poll", "charge_account"},
		check: checkWSGRAM,
	}
	gridWayKind = kind{keys: []string{"gw_location", "on_host", "requirements", "tools_env", "poll", "command_timeout"}, check: checkGridWay}
	driverKind  = kind{
		keys:  []string{"drivers", "url", "storage_url", "slots", "queue", "poll", "charge_account", "tools_env", "command_timeout"},
		check: checkDriver,
	}
)

func checkWSGRAM(c *Config, b *Backend, key string, f *faults) {
	if address, err := url.Parse(b.URL); err != nil || address.Scheme != "https" || address.Hostname() == "" || address.RawQuery != "" {
		f.add(key+".url", "must be the site's container, such as https://gt4.example.org:8443")
	}
	if b.Edition != "" {
		f.oneOf(key+".edition", b.Edition, "4.0", "4.2")
	}
	if b.Credential == "" {
		f.add(key, "set credential to the gateway's own proxy file")
	}
	checkSize(b, key, f)
	if b.StorageURL == "" && len(c.Listen.HTTPS) == 0 {
		f.add(key, "the site needs a way to reach jobs' files: set storage_url or listen.https")
	}
}

func checkGridWay(_ *Config, b *Backend, key string, f *faults) {
	checkEnv(b.ToolsEnv, key+".tools_env", f)
	if !path.IsAbs(b.GWLocation) {
		f.add(key+".gw_location", "must be the absolute path of the GridWay installation, as in GW_LOCATION")
	}
	if strings.ContainsAny(b.Requirements, "\r\n") {
		f.add(key+".requirements", "must be one line")
	}
}

func checkDriver(_ *Config, b *Backend, key string, f *faults) {
	checkEnv(b.ToolsEnv, key+".tools_env", f)
	if len(b.Drivers.Execution) == 0 || len(b.Drivers.Transfer) == 0 {
		f.add(key+".drivers", "needs the commands execution and transfer")
	}
	if len(b.Drivers.Information) == 0 && b.Slots == nil {
		f.add(key, "set slots, or drivers.information")
	}
	if b.URL == "" || slices.ContainsFunc([]string{b.URL, b.StorageURL}, func(word string) bool { return strings.ContainsAny(word, " \t\r\n") }) {
		f.add(key+".url", "must be the contact that the execution driver takes, such as site.example.org/jobmanager-pbs, with no space in it or in storage_url")
	}
}

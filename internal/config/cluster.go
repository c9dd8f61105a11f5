package config

import "gridgate/federation/job"

// Cluster holds the keys of batch systems and plain hosts.
type Cluster struct {
	job.Batch `yaml:",inline"`
}

var clusterKinds = map[string]kind{}

// files lists the paths on the gateway's host, which Load makes absolute.
func (c *Cluster) files() []*string { return nil }

package client

import (
	"context"
	"errors"
)

// Service is what a site's GLUE 2 document says of it. A zero number was left out, or is zero.
type Service struct {
	Shares []Share `xml:"ComputingShare"`
	// Product names the batch system.
	Product    string    `xml:"ComputingManager>ProductName"`
	TotalSlots int       `xml:"ComputingManager>TotalSlots"`
	Runtimes   []Runtime `xml:"ComputingManager>ApplicationEnvironments>ApplicationEnvironment"`
}

// Share is a queue, or one VO's view of it.
type Share struct {
	Name, MappingQueue, ServingState string
	// FreeSlots is nil where the site does not tell.
	FreeSlots                              *int
	UsedSlots, RunningJobs, MaxSlotsPerJob int
	// MaxWallTime is in seconds.
	MaxWallTime int64
}

// Runtime is a runtime environment.
type Runtime struct{ AppName, AppVersion string }

// Info reads the site's information document.
func (c *Client) Info(ctx context.Context) (Service, error) {
	document, err := call[struct {
		Service Service `xml:"Domains>AdminDomain>Services>ComputingService"`
	}](ctx, c, "info?schema=glue2", nil)
	if err == nil && len(document.Service.Shares) == 0 {
		err = errors.New("the site's information document names no queue: it may have only just started")
	}
	return document.Service, err
}

package client

import "time"

// SetPatience shortens the wait for an address that shows no life.
func (c *Client) SetPatience(patience time.Duration) { c.brokers.patience = patience }

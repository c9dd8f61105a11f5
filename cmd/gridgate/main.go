// Command gridgate is the gateway, its client and its admin's tool.
package main

import "gridgate/internal/cli"

func main() { cli.Main() }

// Command picket is Picket's server and its command-line client.
package main

import (
	"os"

	"github.com/picket/picket/internal/cli"
)

func main() { os.Exit(cli.Main()) }

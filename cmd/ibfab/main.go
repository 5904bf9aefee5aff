// Command ibfab runs RDMA programs on a software InfiniBand fabric.
package main

import "github.com/ibfab/ibfab/internal/cli"

func main() { cli.Main() }

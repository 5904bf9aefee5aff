package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

func addrCommand() *cobra.Command {
	var fabric nameFlag
	cmd := &cobra.Command{
		Use:     "addr HOST",
		Short:   "Print the IP address of a host of a running fabric",
		Example: "  ibfab exec host7 -- ib_write_bw \"$(ibfab addr host0)\"",
		Args:    exactArgs(1, "the name of one host"),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := fabric.dial()
			if err != nil {
				return err
			}
			addr, err := c.Addr(args[0])
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), addr)
			}
			return err
		},
	}
	fabric.addTo(cmd)
	return cmd
}

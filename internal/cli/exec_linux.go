package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/ibfab/ibfab/internal/live/job"
)

func execCommand() *cobra.Command {
	var fabric nameFlag
	cmd := &cobra.Command{
		Use:   "exec [flags] HOST -- CMD...",
		Short: "Run a program on a host of a running fabric",
		Long: "Exec runs CMD on a host of the fabric that `ibfab up` started, or of the one\n" +
			"that it is itself running on. It exits with CMD's status; if it is killed, so is CMD.",
		Example: "  ibfab exec host0 -- ib_write_bw &\n  ibfab exec host7 -- ib_write_bw \"$(ibfab addr host0)\"",
	}
	fabric.addTo(cmd)
	return programCommand(cmd, func(args []string) (unix.WaitStatus, error) {
		if cmd.ArgsLenAtDash() == 0 {
			return 0, usageError(cmd, errors.New("give a host before the --"))
		}
		host := args[0]
		if err := cmd.Flags().Parse(args[1:]); err != nil { // the flags after the host, and the --
			return 0, usageError(cmd, err)
		}
		if help, _ := cmd.Flags().GetBool("help"); help {
			return 0, cmd.Help()
		}
		if args = cmd.Flags().Args(); len(args) == 0 {
			return 0, usageError(cmd, errors.New("give a command to run"))
		}
		j := job.New(fabric.name())
		defer j.Close()
		return runToEnd(j, job.Command{Host: host, Args: args})
	})
}

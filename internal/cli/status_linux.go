package cli

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/ibfab/ibfab/internal/live/control"
)

func statusCommand() *cobra.Command {
	var fabric nameFlag
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the hosts, ports and programs of a running fabric",
		Example: "  ibfab status\n  ibfab status --json",
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := fabric.dial()
			if err != nil {
				return err
			}
			status, err := c.Status()
			switch {
			case err != nil:
				return exit{exitFailure, err}
			case asJSON:
				return printStatusJSON(cmd.OutOrStdout(), status)
			}
			return printStatus(cmd.OutOrStdout(), status)
		},
	}
	fabric.addTo(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printStatusJSON(w io.Writer, s *control.Status) error {
	// Scripts should find an empty list, not null.
	s.Programs = append([]control.ProgramStatus{}, s.Programs...)
	s.Incidents = append([]control.IncidentCount{}, s.Incidents...)
	return printJSON(w, s)
}

func printStatus(out io.Writer, s *control.Status) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "Fabric %q is up, as process %d: %s, with %s, %s and %s.\n", s.Name, s.PID, s.Fabric,
		count(len(s.Hosts), "host", "hosts"), count(s.Switches, "switch", "switches"), count(s.Links, "link", "links"))
	fmt.Fprintln(w, routedBy(s.Engine, s.Why))

	fmt.Fprintln(w, "\nHOST\tADDRESS\tPORT\tSTATE\tLID\tLINK\tQPS\tPACKETS SENT")
	for _, h := range s.Hosts {
		for _, d := range h.Devices {
			for _, p := range d.Ports {
				link := "-"
				if p.Peer != "" {
					link = fmt.Sprintf("%dx %s to %s", p.Width, p.Speed, p.Peer)
				}
				fmt.Fprintf(w, "%s\t%v\t%s:%d\t%s\t%d\t%s\t%d\t%d\n", h.Name, h.Addr, d.Name, p.Port, p.State, p.LID, link, d.QPs, p.SentPackets)
			}
		}
	}
	if len(s.Programs) > 0 {
		fmt.Fprintln(w, "\nPID\tHOST\tCOMMAND")
	}
	for _, p := range s.Programs {
		fmt.Fprintf(w, "%d\t%s\t%s\n", p.PID, p.Host, oneLine(strings.Join(p.Command, " ")))
	}
	if len(s.Incidents) > 0 {
		fmt.Fprintln(w, "\nDROPPED OR FAILED\tCOUNT")
	}
	for _, i := range s.Incidents {
		fmt.Fprintf(w, "%s\t%d\n", i.Reason, i.Count)
	}
	return w.Flush()
}

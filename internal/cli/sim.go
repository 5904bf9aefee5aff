package cli

import (
	"github.com/spf13/cobra"

	"github.com/ibfab/ibfab/internal/param"
	"github.com/ibfab/ibfab/internal/sim"
)

func simCommand() *cobra.Command {
	var flags fabricFlags
	var study sim.Study
	var spec, networks string
	var seed uint64
	cmd := &cobra.Command{
		Use:   "sim",
		Short: "Simulate traffic packet by packet",
		Args:  noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			desc, routing, err := flags.load(spec)
			if err != nil {
				return err
			}
			study.Fabrics, study.Networks, study.Seeds = []sim.Fabric{{Description: desc, Routing: routing}}, param.Split(networks), []uint64{seed}
			plans, err := study.Plans()
			if err != nil {
				return err
			}
			var runs []*sim.Run
			for _, p := range plans {
				r, err := p.Run(nil)
				if err != nil {
					return err
				}
				runs = append(runs, r)
			}
			return printJSON(cmd.OutOrStdout(), sim.NewResult(runs, 1))
		},
	}
	flags.addTo(cmd)
	f := cmd.Flags()
	f.StringVarP(&spec, "fabric", "f", "", "")
	f.StringVar(&networks, "network", "ib", "")
	f.StringVar(&study.Adapter, "adapter", "", "")
	f.StringArrayVar(&study.Traffic, "traffic", nil, "")
	f.StringArrayVar(&study.Faults, "fault", nil, "")
	f.Uint64Var(&seed, "seed", 1, "")
	f.BoolVar(&study.Breakdown, "breakdown", false, "")
	f.Bool("json", false, "")
	return cmd
}

package cli

import (
	"github.com/spf13/cobra"

	"github.com/ibfab/ibfab/internal/check"
	"github.com/ibfab/ibfab/internal/report"
)

func checkCommand() *cobra.Command {
	var flags fabricFlags
	var in check.Input
	var against string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check [FABRIC]",
		Short: "Say what is wrong with a fabric and its routes",
		Long: "Check looks at a fabric's cabling and routes, and lists its findings, worst first.\n" +
			"It exits 1 if one of them is an error.",
		Example: "  ibnetdiscover > cluster.txt; ibfab check cluster.txt\n  ibfab check cluster.txt --routes tables.txt\n" +
			"  ibfab check fattree:hosts=128,radix=16 --without spine0\n  ibfab check today.txt --against yesterday.txt",
		Args: atMostOneFabric,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := flags.oneStdin(fabricArg(args), against); err != nil {
				return err
			}
			desc, routing, err := flags.load(fabricArg(args))
			if err == nil && against != "" {
				in.Against, err = flags.describe(against)
			}
			if err == nil {
				in.Fabric, in.Without = desc, routing.Without
				in.Routes, err = routing.Intact(desc)
			}
			if err != nil {
				return err
			}
			result, err := check.Run(in)
			if err != nil {
				return err
			}
			write := report.Check
			if asJSON {
				write = printJSON
			}
			if err := write(cmd.OutOrStdout(), result); err != nil || !result.Failed() {
				return err
			}
			return exit{code: exitFailure}
		},
	}
	flags.addTo(cmd)
	cmd.Flags().StringVar(&against, "against", "", "list what has changed since an earlier `fabric`")
	cmd.Flags().Uint64Var(&in.Seed, "seed", 0, "the `number` that the random permutations come from")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

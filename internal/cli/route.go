package cli

import (
	"encoding/json"
	"io"

	"github.com/spf13/cobra"

	"github.com/ibfab/ibfab/internal/routing"
	"github.com/ibfab/ibfab/internal/routing/lft"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

func routeCommand() *cobra.Command {
	var flags fabricFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "route [FABRIC]",
		Short:   "Print a fabric's forwarding tables, in the form that OpenSM loads",
		Example: "  ibfab route cluster.txt > tables.txt; opensm -R file -U tables.txt\n  ibfab route small --engine updn --without leaf0:5",
		Args:    atMostOneFabric,
		RunE: func(cmd *cobra.Command, args []string) error {
			desc, choice, err := flags.load(fabricArg(args))
			if err != nil {
				return err
			}
			desc, routes, err := choice.Apply(desc)
			if err != nil {
				return err
			}
			warnOfNotes(desc)
			if asJSON {
				return printRoutesJSON(cmd.OutOrStdout(), desc, routes)
			}
			warn("%s", routedBy(routes.Engine, routes.Why))
			if routes.Lanes != nil {
				warn("these tables can deadlock without their %d lanes, which OpenSM's file engine does not set; --engine updn needs none", routes.Lanes.Count())
			}
			return lft.Write(cmd.OutOrStdout(), desc, routes)
		},
	}
	flags.addTo(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

type routesJSON struct {
	Engine   routing.Engine `json:"engine"`
	Why      string         `json:"why"`
	Lanes    int            `json:"lanes"`
	Ports    []portJSON     `json:"ports"`
	Switches []tableJSON    `json:"switches"`
}

type portJSON struct {
	Name string   `json:"name"`
	GUID string   `json:"guid"`
	LID  wire.LID `json:"lid"`
	LIDs int      `json:"lids"`
}

type tableJSON struct {
	portJSON
	Table []uint16 `json:"table"` // not bytes, which would become base64
}

// printRoutesJSON does not indent, which would take a line for each of millions of entries.
func printRoutesJSON(w io.Writer, desc *topology.Fabric, routes *routing.Routes) error {
	out := routesJSON{Engine: routes.Engine, Why: routes.Why, Lanes: 1, Ports: []portJSON{}, Switches: []tableJSON{}}
	if routes.Lanes != nil {
		out.Lanes = routes.Lanes.Count()
	}
	for p := range lft.Addressed(desc, routes.LIDs) {
		n := desc.Nodes[p.Node]
		port := portJSON{desc.PortName(p), n.PortGUID(p.Num).String(), routes.LIDs.Of(p), routes.LIDs.Count(p)}
		if n.Kind != topology.Switch {
			out.Ports = append(out.Ports, port)
			continue
		}
		port.Name = n.Name
		table := make([]uint16, len(routes.Tables[p.Node]))
		for lid, exit := range routes.Tables[p.Node] {
			table[lid] = uint16(exit)
		}
		out.Switches = append(out.Switches, tableJSON{port, table})
	}
	return json.NewEncoder(w).Encode(out)
}

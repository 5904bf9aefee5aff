package topology

import "strings"

// dotEscapes keeps Graphviz from reading escapes and entities in a label.
var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

func dotText(text string) string { return `"` + dotEscapes.Replace(oneLine(text)) + `"` }

var dotShapes = [...]string{Adapter: "ellipse", Switch: "box", Router: "diamond", Aggregator: "hexagon"}

// writeDOT writes every node and every link, with the upper end first so that dot draws spines on top.
func writeDOT(f *Fabric, p printer) {
	tiers := f.switchTiers(f.plugs())
	p.printf("graph fabric {\n\tlabel=%s;\n\tranksep=1.5;\n\tedge [fontsize=8];\n", dotText(f.Name))
	for id, n := range f.Nodes {
		p.printf("\tn%d [label=%s, shape=%s, tooltip=\"%v\"];\n", id, dotText(n.Name), dotShapes[n.Kind], n.GUID)
	}
	for _, l := range f.Links {
		upper, lower := l.A, l.B
		if tiers[upper.Node] < tiers[lower.Node] {
			upper, lower = lower, upper
		}
		p.printf("\tn%d -- n%d [taillabel=%d, headlabel=%d, tooltip=\"%dx%v\"", upper.Node, lower.Node, upper.Num, lower.Num, l.Width, l.Speed)
		if tiers[upper.Node] == tiers[lower.Node] {
			p.printf(", constraint=false")
		}
		p.printf("];\n")
	}
	p.printf("}\n")
}

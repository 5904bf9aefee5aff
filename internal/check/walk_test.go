package check

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ibfab/ibfab/internal/routing"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// randomFabric cables ports at random: some adapters to each other, some switches to themselves.
func randomFabric(t *rapid.T) *topology.Fabric {
	f := &topology.Fabric{}
	var free []topology.Port
	add := func(kind topology.Kind, ports int) topology.NodeID {
		id := topology.NodeID(len(f.Nodes))
		f.Nodes = append(f.Nodes, topology.Node{Name: fmt.Sprint("n", id), Kind: kind, GUID: topology.GUID(id+1) << 8, Ports: topology.PortNum(ports)})
		for p := range ports {
			free = append(free, topology.Port{Node: id, Num: topology.PortNum(p + 1)})
		}
		return id
	}
	for range rapid.IntRange(0, 9).Draw(t, "switches") {
		add(topology.Switch, rapid.IntRange(3, 6).Draw(t, "ports"))
	}
	for range rapid.IntRange(1, 10).Draw(t, "hosts") {
		id := add(topology.Adapter, rapid.IntRange(1, 2).Draw(t, "ports"))
		f.Hosts = append(f.Hosts, topology.Host{Name: f.Nodes[id].Name, Adapters: []topology.NodeID{id}})
	}
	free = rapid.Permutation(free).Draw(t, "cables")
	for free = free[min(len(free), rapid.IntRange(0, 4).Draw(t, "spare")):]; len(free) > 1; free = free[2:] {
		f.Links = append(f.Links, topology.Link{A: free[0], B: free[1], Speed: topology.NDR, Width: 4})
	}
	return f
}

// scrambledLanes depends on everything that a mapping may depend on.
type scrambledLanes struct{ salt int }

func (scrambledLanes) Count() int { return 3 }
func (l scrambledLanes) SL(from, to topology.NodeID) wire.SL {
	return wire.SL((int(from)*l.salt + int(to)) % 4)
}
func (l scrambledLanes) VL(sw topology.NodeID, in, out topology.PortNum, sl wire.SL) wire.VL {
	return wire.VL((int(sw) + int(in)*l.salt + int(out)*(l.salt/3) + int(sl)) % 3)
}

type buffer struct {
	port topology.Port
	lane wire.VL
}

// naive follows one packet at a time.
type naive struct {
	f           *topology.Fabric
	routes      *routing.Routes
	far         map[topology.Port]topology.Port
	waits       map[[2]buffer]bool
	load        map[topology.Port]int64
	hops        map[int]int64
	unreachable int64
}

func walkEveryPair(f *topology.Fabric, routes *routing.Routes) *naive {
	n := &naive{f: f, routes: routes, far: map[topology.Port]topology.Port{}, waits: map[[2]buffer]bool{}, load: map[topology.Port]int64{}, hops: map[int]int64{}}
	for _, l := range f.Links {
		n.far[l.A], n.far[l.B] = l.B, l.A
	}
	w := layOut(f, nil)
	for from := range n.far {
		for to := range n.far {
			if from == to || n.isSwitch(from) || n.isSwitch(to) {
				continue
			}
			a, b := n.far[from], n.far[to]
			if a != to && (!n.isSwitch(a) || !n.isSwitch(b) || w.partOf[w.number[a.Node]] != w.partOf[w.number[b.Node]]) {
				n.unreachable++
				continue
			}
			all := true
			for i := range routes.LIDs.Count(to) {
				path, ok := n.send(from, to, int(routes.LIDs.Of(to))+i)
				if all = all && ok; ok && i == 0 {
					n.hops[len(path)+1]++
					for _, p := range path {
						n.load[p]++
					}
				}
			}
			if !all {
				n.unreachable++
			}
		}
	}
	return n
}

func (n *naive) isSwitch(p topology.Port) bool { return n.f.Nodes[p.Node].Kind == topology.Switch }

func (n *naive) send(from, to topology.Port, lid int) (path []topology.Port, ok bool) {
	at := n.far[from]
	var held buffer
	for n.isSwitch(at) && len(path) < 3*len(n.f.Nodes) {
		table := n.routes.Tables[at.Node]
		if lid >= len(table) {
			return nil, false
		}
		out := buffer{port: topology.Port{Node: at.Node, Num: table[lid]}}
		next, cabled := n.far[out.port]
		if !cabled {
			return nil, false
		}
		if l := n.routes.Lanes; l != nil {
			out.lane = l.VL(at.Node, at.Num, out.port.Num, l.SL(n.far[from].Node, n.far[to].Node))
		}
		if len(path) > 0 && n.isSwitch(next) {
			n.waits[[2]buffer{held, out}] = true
		}
		path, held, at = append(path, out.port), out, next
	}
	return path, at == to
}

// deadlocks strips the waits for buffers that wait for nothing, and sees if any are left.
func (n *naive) deadlocks() bool {
	var left [][2]buffer
	for w := range n.waits {
		left = append(left, w)
	}
	for before := -1; before != len(left); {
		before = len(left)
		waiting := map[buffer]bool{}
		for _, w := range left {
			waiting[w[0]] = true
		}
		left = slices.DeleteFunc(left, func(w [2]buffer) bool { return !waiting[w[1]] })
	}
	return len(left) > 0
}

func damage(t *rapid.T, f *topology.Fabric, routes *routing.Routes) {
	for range rapid.IntRange(0, 30).Draw(t, "faults") {
		id := rapid.IntRange(0, len(f.Nodes)-1).Draw(t, "node")
		table := routes.Tables[id]
		if len(table) == 0 {
			continue
		}
		switch lid := rapid.IntRange(0, len(table)-1).Draw(t, "lid"); rapid.IntRange(0, 20).Draw(t, "how") {
		case 20:
			routes.Tables[id] = table[:lid]
		case 19:
			table[lid] = routing.NoRoute
		default:
			table[lid] = topology.PortNum(rapid.IntRange(0, 7).Draw(t, "port"))
		}
	}
}

func TestAgreesWithWalkingEveryPair(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := randomFabric(t)
		routes, err := routing.Route(f, routing.Options{Engine: "minhop", LMC: topology.LMC(rapid.IntRange(0, 1).Draw(t, "lmc"))})
		if err != nil {
			t.Fatal(err)
		}
		damage(t, f, routes)
		if rapid.Bool().Draw(t, "lanes") {
			routes.Lanes = scrambledLanes{rapid.IntRange(0, 8).Draw(t, "salt")}
		}
		want := walkEveryPair(f, routes)
		r, err := Run(Input{Fabric: f, Routes: routes, Against: randomFabric(t)})
		if err != nil {
			t.Fatal(err)
		}
		if r.UnreachablePairs != want.unreachable || r.CreditLoop != want.deadlocks() {
			t.Fatalf("%d pairs are unreachable and loop is %t, want %d and %t", r.UnreachablePairs, r.CreditLoop, want.unreachable, want.deadlocks())
		}
		if (r.CreditLoop || r.UnreachablePairs > r.SplitPairs) && !r.Failed() {
			t.Fatal("bad tables pass")
		}

		st := survey(layOut(f, adapterPorts(f)), routes)
		for hops, pairs := range st.hops {
			if pairs != want.hops[hops] {
				t.Fatalf("%d pairs are %d hops apart, want %d", pairs, hops, want.hops[hops])
			}
		}
		for c := range int32(len(st.load)) {
			if st.next[c] != none && st.load[c] != want.load[st.port(c)] {
				t.Fatalf("%s has %d routes, want %d", st.channelName(c), st.load[c], want.load[st.port(c)])
			}
		}
		lanes := int32(st.waits.lanes)
		named := func(b int32) buffer { return buffer{st.port(b / lanes), wire.VL(b % lanes)} }
		waits := 0
		for b := range int32(len(st.owner)) * lanes {
			for _, next := range st.waits.successors(nil, b) {
				if waits++; !want.waits[[2]buffer{named(b), named(next)}] {
					t.Fatalf("%v does not wait for %v", named(b), named(next))
				}
			}
		}
		if waits != len(want.waits) {
			t.Fatalf("there are %d waits, want %d", waits, len(want.waits))
		}
		cycle := st.waits.cycle()
		for i, b := range cycle {
			if !want.waits[[2]buffer{named(b), named(cycle[(i+1)%len(cycle)])}] {
				t.Fatalf("%v is no cycle", cycle)
			}
		}
	})
}

func TestSinglePointsAgreeWithRemovingEachLink(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := randomFabric(t)
		ports := adapterPorts(f)
		w := layOut(f, ports)
		var named []string
		for _, finding := range singlePoints(findTiers(w)) {
			named = append(named, finding.Ports...)
		}
		for i, l := range f.Links {
			if w.number[l.A.Node] == none || w.number[l.B.Node] == none {
				continue
			}
			less := *f
			less.Links = slices.Delete(slices.Clone(f.Links), i, i+1)
			splits := layOut(&less, ports).splitPairs() > w.splitPairs()
			if splits != slices.Contains(named, f.PortName(l.A)) {
				t.Fatalf("losing %s splits the fabric: %t, but the single points are %v", f.PortName(l.A), splits, named)
			}
		}
	})
}

func TestMinHopLoopsOnARing(t *testing.T) {
	f := load(t, ring)
	r := run(t, Input{Fabric: f, Routes: route(t, f, "minhop")})
	if !r.CreditLoop || !r.Failed() || r.UnreachablePairs != 0 {
		t.Errorf("loop %t, failed %t, %d unreachable", r.CreditLoop, r.Failed(), r.UnreachablePairs)
	}
	var want []string
	for i := range 5 {
		want = append(want, fmt.Sprintf("error credit-loop: s%d:2 -> s%d:3", i, (i+1)%5))
	}
	wantItems(t, r, want)
	wantItems(t, run(t, Input{Fabric: f, Routes: route(t, f, "updn")}), nil)
}

func TestFiguresOfAPerfectTree(t *testing.T) {
	r := run(t, Input{Fabric: load(t, tree)})
	// A host has 3 others on its leaf and 28 beyond; a leaf's 4×28 routes go up 4 links.
	if want := []int64{0, 0, 32 * 3, 0, 32 * 28}; !slices.Equal(r.Hops.Pairs, want) || r.Hops.Min != 2 || r.Hops.Max != 4 {
		t.Errorf("hops are %+v, want %v", r.Hops, want)
	}
	if l := r.RoutesPerLink; l.Min != 28 || l.Mean != 28 || l.Max != 28 {
		t.Errorf("routes a link are %+v, want 28", l)
	}
	if r.Random.Max < 2 || r.Random.Max > 4 || r.Random.Tried != randomTrials {
		t.Errorf("random permutations give %+v", r.Random)
	}
}

func TestShifts(t *testing.T) {
	for spec, want := range map[string]int{
		tree: 1, "fattree:hosts=128,radix=8": 1, "fattree:hosts=54,radix=6": 1, "fattree:hosts=48,radix=8,oversub=3": 3,
	} {
		r := run(t, Input{Fabric: load(t, spec)})
		if s := r.Shift; s.Max != want || s.Sampled || s.Tried != r.Hosts-1 {
			t.Errorf("%s: shifts give %+v, want %d flows a link", spec, s, want)
		}
		if o := r.Oversubscription[0]; o.Max != float64(want) || o.Median != o.Max {
			t.Errorf("%s: oversubscription is %+v, want %d", spec, o, want)
		}
	}
}

func TestOversubscriptionOfAHalfEmptyTier(t *testing.T) {
	r := run(t, Input{Fabric: load(t, "dgx-h100:hosts=33")})
	if o := r.Oversubscription[0]; o.Median != 1 || o.Max != 1 {
		t.Errorf("oversubscription is %+v, want 1", o)
	}
}

func TestBadTables(t *testing.T) {
	for _, c := range []struct {
		sw   string
		out  topology.PortNum
		want string
	}{
		{"leaf0", routing.NoRoute, "missing-route: leaf0 loses 4 pairs: it has no entry for host7:1 (LID 8)"},
		{"leaf0", 200, "dead-port: leaf0 loses 4 pairs: it sends host7:1 (LID 8) out of leaf0:200"},
		{"leaf0", 0, "wrong-port: leaf0 loses 4 pairs: it takes host7:1 (LID 8) for itself"},
		{"leaf1", 1, "wrong-port: leaf1 loses 7 pairs: it sends host7:1 (LID 8) out of leaf1:1 to host4:1"},
		{"spine0", 1, "forwarding-loop: leaf0 loses 4 pairs: it sends host7:1 (LID 8) out of leaf0:5 to spine0:1"},
	} {
		f := load(t, "small")
		routes := route(t, f, "")
		routes.Tables[find(t, f, "leaf0").Node][8] = 5
		routes.Tables[find(t, f, c.sw).Node][8] = c.out
		wantItems(t, run(t, Input{Fabric: f, Routes: routes}), []string{"error " + c.want}, MissingRoute, DeadPort, WrongPort, ForwardingLoop)
	}

	f := load(t, "small")
	routes := route(t, f, "")
	routes.Tables = nil
	if r := run(t, Input{Fabric: f, Routes: routes}); r.UnreachablePairs != 56 || r.SplitPairs != 0 {
		t.Errorf("with no tables %d pairs are unreachable and %d split, want 56 and 0", r.UnreachablePairs, r.SplitPairs)
	}
}

func BenchmarkRun(b *testing.B) {
	for _, spec := range []string{"fattree:hosts=32768", "dgx-h100:hosts=4096", "torus:dims=16x16x16"} {
		b.Run(spec, func(b *testing.B) {
			f := load(b, spec)
			in := Input{Fabric: f, Routes: route(b, f, "")}
			b.ReportAllocs()
			for b.Loop() {
				if run(b, in).Failed() {
					b.Fatal("the check failed")
				}
			}
		})
	}
}

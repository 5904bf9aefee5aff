package routing

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

const (
	slBits = 4
	// In a smaller ring no shortest path has two hops, so none waits on another.
	minDatelineRing = 4
	noBreak         = -1
)

// A torus routes one dimension after another, the shorter way round each ring.
//
// A path that crosses a ring's dateline, between its last switch and its first,
// takes lane 1 all along that ring, and has a bit of its SL to say so. Paths on
// lane 0 then never close the ring at the dateline, and those on lane 1 are too
// short to close it on the far side. A ring that has lost a link cannot close at
// all, so paths go round the other way and keep their SL.
type torus struct {
	size   []int
	bit    []wire.SL // by dimension; 0 if it needs no dateline
	place  [][]int   // by NodeID
	dimOf  [][]int8  // by NodeID, then by port: its dimension, or -1
	broken [][]int   // by NodeID, then by dimension: the coordinate after which its ring is cut, or noBreak
}

func planTorus(f *topology.Fabric, g *graph) (*plan, error) {
	if f.Shape != topology.Torus || len(g.nodes) == 0 {
		return nil, errors.New("it is not a torus preset, so its switches have no coordinates")
	}
	t := &torus{place: make([][]int, len(f.Nodes)), dimOf: make([][]int8, len(f.Nodes)), broken: make([][]int, len(f.Nodes))}
	at, err := t.locate(f, g)
	if err != nil {
		return nil, err
	}
	if err := t.survey(f, g, at); err != nil {
		return nil, err
	}
	p := &plan{graph: g, why: fmt.Sprintf("the fabric is a torus of %d dimensions", len(t.size))}
	if len(t.size) == 1 {
		p.why = "the fabric is a ring"
	}
	p.rule = func(from, to, root vertex) bool { return t.allows(g.nodes[from], g.nodes[to], g.nodes[root]) }
	t.bit = make([]wire.SL, len(t.size))
	bits := 0
	for d, n := range t.size {
		if n >= minDatelineRing {
			t.bit[d], p.lanes = 1<<bits, t
			bits++
		}
	}
	if bits > slBits {
		return nil, fmt.Errorf("%d of its dimensions need a dateline, and 16 SLs allow for %d", bits, slBits)
	}
	return p, nil
}

// locate finds the size of the torus, and returns the switches by index.
func (t *torus) locate(f *topology.Fabric, g *graph) ([]topology.NodeID, error) {
	t.size = make([]int, len(f.Nodes[g.nodes[0]].Place))
	for _, id := range g.nodes {
		place := f.Nodes[id].Place
		if len(place) != len(t.size) || len(place) == 0 || len(place) > 127 || slices.Min(place) < 0 || slices.Max(place) >= len(g.nodes) {
			return nil, fmt.Errorf("switch %q has no place in the torus", f.Nodes[id].Name)
		}
		t.place[id] = place
		for d, x := range place {
			t.size[d] = max(t.size[d], x+1)
		}
	}
	room := 1
	for _, n := range t.size {
		if room *= n; room > len(g.nodes) {
			return nil, errors.New("some places in the torus have no switch")
		}
	}
	at := slices.Repeat([]topology.NodeID{-1}, room)
	for _, id := range g.nodes {
		i := t.index(t.place[id], 0, t.place[id][0])
		if at[i] >= 0 {
			return nil, fmt.Errorf("switches %q and %q have the same place", f.Nodes[at[i]].Name, f.Nodes[id].Name)
		}
		at[i] = id
	}
	return at, nil
}

// index numbers a place, with x as its coordinate in dimension dim.
func (t *torus) index(place []int, dim, x int) (i int) {
	for d, coordinate := range place {
		if d == dim {
			coordinate = x
		}
		i = i*t.size[d] + coordinate
	}
	return i
}

// survey finds the dimension of each port, and where rings are cut.
func (t *torus) survey(f *topology.Fabric, g *graph, at []topology.NodeID) error {
	for _, id := range g.nodes {
		t.dimOf[id] = slices.Repeat([]int8{-1}, int(f.Nodes[id].Ports)+1)
		t.broken[id] = slices.Repeat([]int{noBreak}, len(t.size))
	}
	for v, id := range g.nodes {
		place := t.place[id]
		for d, n := range t.size {
			ahead, linked := at[t.index(place, d, (place[d]+1)%n)], n == 1
			for _, e := range g.edgesOf(vertex(v)) {
				if g.nodes[e.to] == ahead {
					t.dimOf[id][e.port], t.dimOf[ahead][e.back], linked = int8(d), int8(d), true
				}
			}
			if linked {
				continue
			}
			if t.broken[id][d] != noBreak {
				return fmt.Errorf("lost links cut a ring through %q in two", f.Nodes[id].Name)
			}
			for x := range n {
				t.broken[at[t.index(place, d, x)]][d] = place[d]
			}
		}
	}
	return nil
}

// forward reports whether the shorter way from a to b counts up. Ties alternate, to load both ways alike.
func forward(a, b, n int) bool {
	ahead := (b - a + n) % n
	return 2*ahead < n || 2*ahead == n && a%2 == 0
}

func (t *torus) allows(from, to, root topology.NodeID) bool {
	for d, n := range t.size {
		a, b := t.place[from][d], t.place[root][d]
		if a == b {
			continue
		}
		up := forward(a, b, n)
		if cut := t.broken[from][d]; cut != noBreak {
			up = (cut-a+n)%n >= (b-a+n)%n
		}
		next := (a + n - 1) % n
		if up {
			next = (a + 1) % n
		}
		return t.place[to][d] == next && slices.Equal(t.place[to][:d], t.place[from][:d]) &&
			slices.Equal(t.place[to][d+1:], t.place[from][d+1:])
	}
	return false
}

func (t *torus) Count() int { return 2 }

func (t *torus) SL(from, to topology.NodeID) (sl wire.SL) {
	if t.place[from] == nil || t.place[to] == nil {
		return 0
	}
	for d, n := range t.size {
		if a, b := t.place[from][d], t.place[to][d]; a != b && forward(a, b, n) == (b < a) {
			sl |= t.bit[d]
		}
	}
	return sl
}

func (t *torus) VL(sw topology.NodeID, _, out topology.PortNum, sl wire.SL) wire.VL {
	if dims := t.dimOf[sw]; int(out) < len(dims) && dims[out] >= 0 && sl&t.bit[dims[out]] != 0 {
		return 1
	}
	return 0
}

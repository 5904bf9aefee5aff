package adapter_test

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/ibfab/ibfab/internal/network"
	"github.com/ibfab/ibfab/internal/wire"
)

// ledger notes every packet and buffer that passes an adapter's port, so that
// they can be looked for in the pools afterwards. It reads the network's private
// lists by reflection, which spares the hot path any bookkeeping.
type ledger struct {
	net  *network.Network
	seen map[uintptr]any
}

func (r *rig) keepLedger() *ledger {
	l := &ledger{r.Net, map[uintptr]any{}}
	for _, h := range r.Hosts {
		for i := range h.Devices[0].Ports {
			port := &h.Devices[0].Ports[i]
			port.Endpoint = watchedPort{port.Endpoint, l}
		}
	}
	return l
}

type watchedPort struct {
	network.Endpoint
	*ledger
}

func (p watchedPort) Next(vl wire.VL) *network.Packet { return p.note(p.Endpoint.Next(vl)) }
func (p watchedPort) Receive(pkt *network.Packet)     { p.Endpoint.Receive(p.note(pkt)) }

func (l *ledger) note(pkt *network.Packet) *network.Packet {
	if pkt != nil {
		l.seen[reflect.ValueOf(pkt).Pointer()] = pkt
		if pkt.Buffer != nil {
			l.seen[reflect.ValueOf(pkt.Buffer).Pointer()] = pkt.Buffer
		}
	}
	return pkt
}

// balance checks a fabric at rest whose QPs hold no part of a message.
func (l *ledger) balance() error {
	l.net.Rewind() // which collects the credits that are on their way
	net := reflect.ValueOf(l.net).Elem()
	return errors.Join(l.checkPools(net), checkCredits(net.FieldByName("ports")))
}

func (l *ledger) checkPools(net reflect.Value) error {
	lists := []reflect.Value{net.FieldByName("packets")}
	for _, list := range net.FieldByName("buffers").Seq2() {
		lists = append(lists, list)
	}
	free := map[uintptr]bool{}
	for _, v := range lists {
		for ; !v.IsNil(); v = v.Elem().FieldByName("next") {
			if refs := v.Elem().FieldByName("refs"); free[v.Pointer()] || refs.IsValid() && refs.Int() != 0 {
				return fmt.Errorf("a %v was freed twice", v.Type())
			}
			free[v.Pointer()] = true
		}
	}
	for addr, v := range l.seen {
		if !free[addr] {
			return fmt.Errorf("a %T was never freed", v)
		}
	}
	return nil
}

func checkCredits(ports reflect.Value) error {
	const all = 2048
	for i, port := range ports.Seq2() {
		lanes := []reflect.Value{port.FieldByName("first")}
		if others := port.FieldByName("others"); !others.IsNil() {
			for _, lane := range others.Elem().Seq2() {
				lanes = append(lanes, lane)
			}
		}
		for vl, lane := range lanes {
			if n := lane.FieldByName("credits").Int(); n != all {
				return fmt.Errorf("VL %v of port %v has %d credits of %d", vl, i, n, all)
			}
		}
	}
	return nil
}

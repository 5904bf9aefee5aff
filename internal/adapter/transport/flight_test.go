package transport

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/wire"
)

// flightModel keeps the packets that have not arrived in a map. Each method is a step for it and its Flight.
type flightModel struct {
	flight      Flight
	packets     map[Seq]*modelPacket
	first, next Seq
	now         event.Time
}

type modelPacket struct {
	size         wire.Bytes
	sent         event.Time
	lost, resent bool
	timeouts     uint8
}

// near draws a packet in or about the window, as a stale or false ACK may name.
func (m *flightModel) near(t *rapid.T) Seq {
	return m.first + Seq(rapid.IntRange(-2, int(m.next-m.first)+2).Draw(t, "packet"))
}

func (m *flightModel) Send(t *rapid.T) {
	for range rapid.IntRange(1, 5).Draw(t, "packets") {
		p := &modelPacket{size: wire.Bytes(rapid.IntRange(30, 4200).Draw(t, "size")), sent: m.now}
		m.flight.Send(m.next, p.size, m.now)
		m.packets[m.next] = p
		m.next += rapid.SampledFrom([]Seq{1, 1, 4}).Draw(t, "PSNs") // A read takes several.
	}
}

func (m *flightModel) Resend(t *rapid.T) {
	s, ok := m.flight.NextLost()
	p := m.packets[s]
	if ok != (m.lost() > 0) || ok && (p == nil || !p.lost) {
		t.Fatalf("NextLost = %d, %v, where %d are lost", s, ok, m.lost())
	}
	if ok {
		m.flight.Send(s, p.size, m.now)
		p.sent, p.lost, p.resent = m.now, false, true
	}
}

func (m *flightModel) Arrive(t *rapid.T) {
	s := m.near(t)
	m.flight.Arrive(s)
	delete(m.packets, s)
}

func (m *flightModel) Lose(t *rapid.T) {
	s := m.near(t)
	if m.flight.Lose(s); m.packets[s] != nil {
		m.packets[s].lost = true
	}
}

func (m *flightModel) Retire(t *rapid.T) {
	end := min(m.near(t), m.next)
	m.flight.Retire(end)
	m.first = max(m.first, end)
	maps.DeleteFunc(m.packets, func(s Seq, _ *modelPacket) bool { return s < end })
}

func (m *flightModel) Expire(t *rapid.T) {
	by := m.now - event.Time(rapid.IntRange(0, 10).Draw(t, "timeout"))
	most, oldest := uint8(0), event.Never
	for _, p := range m.packets {
		if !p.lost && p.sent <= by {
			p.lost, p.timeouts = true, p.timeouts+1
			most = max(most, p.timeouts)
		} else if !p.lost {
			oldest = min(oldest, p.sent)
		}
	}
	if n, at := m.flight.Expire(by); n != most || at != oldest {
		t.Fatalf("Expire = %d, %d, want %d, %d", n, at, most, oldest)
	}
}

func (m *flightModel) Restart(*rapid.T) {
	m.flight.Restart(m.first)
	m.next = m.first
	clear(m.packets)
}

func (m *flightModel) lost() int {
	return len(slices.DeleteFunc(slices.Collect(maps.Values(m.packets)), func(p *modelPacket) bool { return !p.lost }))
}

func (m *flightModel) Check(t *rapid.T) {
	m.now++
	var flying wire.Bytes
	for s := m.first - 1; s <= m.next; s++ {
		var rtt event.Time
		if p := m.packets[s]; p != nil && !p.lost {
			if flying += p.size; !p.resent {
				rtt = m.now - p.sent
			}
		}
		if got := m.flight.RTT(s, m.now); got != rtt {
			t.Fatalf("packet %d has an RTT of %d, want %d", s, got, rtt)
		}
	}
	if m.flight.Bytes() != flying || m.flight.Lost() < m.lost() {
		t.Fatalf("%d bytes fly and %d packets are lost, want %d and %d", m.flight.Bytes(), m.flight.Lost(), flying, m.lost())
	}
}

func TestFlightAgainstAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &flightModel{packets: map[Seq]*modelPacket{}}
		m.first = rapid.SampledFrom([]Seq{0, 2*wire.PSNWindow - 3, 1<<32 - 3}).Draw(t, "first")
		m.Restart(t)
		t.Repeat(rapid.StateMachineActions(m))
	})
}

package network

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/incident"
	"github.com/ibfab/ibfab/internal/wire"
	"github.com/ibfab/ibfab/topology"
)

// frameSize is a full packet of RoCE, with the gap after it.
const frameSize = 4096 + 82

func pfc(headroom float64, watchdog event.Time) Config {
	return Config{Framing: wire.RoCEv2, StoreAndForward: true, FlowControl: PFC, Pool: Pool{
		Size: wire.MiB, Alpha: 0.125, Cap: 64 * wire.KiB, Resume: 8 * wire.KiB, Headroom: headroom, Watchdog: watchdog,
	}}
}

func drawLinks(t *rapid.T, least, most int) []topology.Link {
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) topology.Link {
		speed := rapid.SampledFrom([]topology.Speed{topology.NDR, topology.HDR, topology.EDR, topology.SDR}).Draw(t, "speed")
		return link(speed, time.Duration(rapid.IntRange(1, 3000).Draw(t, "ns")))
	}), least, most).Draw(t, "links")
}

func TestPFCPausesAnIncastAndKeepsItsLinkBusy(t *testing.T) {
	const senders, each = 4, 300
	s := newStarOf(pfc(2, 0), times(senders+1, ndr)...)
	sink := s.incast(each)
	s.settle()
	near(t, "the time for all", sink.span(0, senders*each-1), event.Transfer(wire.Bytes(senders*each-1)*frameSize, ndr.DataRate()))
	for _, h := range s.hosts[1:] {
		if h.Congestion.Pauses < 2 {
			t.Errorf("LID %d was paused %d times", h.LID, h.Congestion.Pauses)
		}
		// It has a quarter of the link, and is paused for the rest of the time.
		if share := float64(h.Blocked()) / float64(s.Clock.Now()); share < 0.65 || share > 0.75 {
			t.Errorf("LID %d was paused for %.2f of the time", h.LID, share)
		}
	}
	if most := senders * (s.Pool.Cap + s.hosts[1].first.headroom()); sink.peer.PeakQueue() > most {
		t.Errorf("the queue reached %d bytes, and the inputs may hold %d", sink.peer.PeakQueue(), most)
	}
	s.wantEmptyBuffers(t)
}

func TestAPausedInputResumesAGapBelowItsLimit(t *testing.T) {
	for _, gap := range []wire.Bytes{8 * wire.KiB, 40 * wire.KiB} {
		config := pfc(2, 0)
		config.Pool.Resume = gap
		s := newStarOf(config, sdr, ndr)
		s.incast(100)
		input := &s.hosts[1].first
		for paused := false; (!paused || input.xoff) && s.Clock.Step(); {
			paused = paused || input.xoff
		}
		if want := s.Pool.Cap - gap; input.pooled > want || input.pooled <= want-frameSize {
			t.Errorf("it resumed at %d bytes, want the first frame below %d", input.pooled, want)
		}
	}
}

func TestPFCLosesNothingWithTwoDelaysOfHeadroom(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		config := pfc(2, 0)
		config.Pool.Size = wire.Bytes(rapid.IntRange(72, 1024).Draw(t, "pool")) * wire.KiB
		links := drawLinks(t, 4, 8)
		// A frame that cuts through from a slower link holds up a pause for longer than headroom allows.
		if config.StoreAndForward = rapid.Bool().Draw(t, "store and forward"); !config.StoreAndForward {
			for i := range links {
				links[i].Speed = links[0].Speed
			}
		}
		s := newRing(config, links[:2], links[2:]...)
		left := 0
		for _, h := range s.hosts {
			for vl := range wire.VL(2) {
				h.send(rapid.SampledFrom(s.hosts).Draw(t, "to").LID, vl, 100)
				left += 100
			}
		}
		s.settle()
		for _, h := range s.hosts {
			left -= len(h.arrivals)
		}
		if left != 0 {
			t.Fatalf("%d packets did not arrive; drops: %v", left, s.drops())
		}
		s.wantEmptyBuffers(t)
	})
}

func TestPFCDropsAtTheInputWhatOverflowsItsHeadroom(t *testing.T) {
	s := newStarOf(pfc(1, 0), sdr, link(topology.NDR, 5*time.Microsecond))
	sink := s.incast(300)
	s.settle()
	if n := int(s.Incidents.Count(s.hosts[1].peer.ID, incident.HeadroomFull)); n == 0 || n+len(sink.arrivals) != 300 {
		t.Errorf("%d of 300 arrived; drops: %v", len(sink.arrivals), s.drops())
	}
	s.wantEmptyBuffers(t)
}

func TestAPauseStopsOnlyItsOwnLane(t *testing.T) {
	s := newStarOf(pfc(2, 0), ndr, ndr, ndr)
	s.hosts[1].SetStalled(true)
	s.hosts[0].send(2, 0, 100)
	s.hosts[0].send(3, 1, 100)
	s.settle()
	if stalled, other := len(s.hosts[1].arrivals), len(s.hosts[2].arrivals); stalled != 0 || other != 100 || s.hosts[0].runs[0].left == 0 {
		t.Errorf("the stalled host has %d packets, the other %d, and %d are unsent", stalled, other, s.hosts[0].runs[0].left)
	}
}

func TestLossOnALinkLeavesNothingInAPool(t *testing.T) {
	for _, control := range []FlowControl{PFC, DropShared} {
		config := pfc(3, 0)
		config.FlowControl = control
		s := newRing(config, times(2, ndr), times(4, ndr)...)
		for i := range s.ports {
			s.ports[i].Impair(&Impairment{Lose: 0.05, Corrupt: 0.05, Duplicate: 0.05, Reorder: 0.05, Delay: event.Microsecond})
		}
		s.incast(200)
		s.settle()
		s.wantEmptyBuffers(t)
	}
}

func TestTheWatchdogDiscardsFromItsDeadlineUntilThePauseEnds(t *testing.T) {
	const limit = 100 * event.Microsecond
	s := newStarOf(pfc(2, limit), ndr, ndr)
	sink := s.incast(200)
	discarded := func() uint64 { return s.Incidents.Count(sink.peer.ID, incident.PauseWatchdog) }
	sink.SetStalled(true)
	if s.runUntil(limit); discarded() != 0 {
		t.Fatalf("%d packets were discarded before the deadline", discarded())
	}
	if s.settle(); discarded() != 200 {
		t.Fatalf("%d packets of 200 were discarded", discarded())
	}
	sink.SetStalled(false)
	s.incast(200)
	if s.settle(); len(sink.arrivals) != 200 {
		t.Errorf("%d packets of 200 arrived after the pause", len(sink.arrivals))
	}
	s.wantEmptyBuffers(t)
}

func TestShortPausesDoNotAddUpToTheWatchdog(t *testing.T) {
	const limit = 10 * event.Microsecond
	s := newStarOf(pfc(2, limit), ndr, ndr)
	sink := s.incast(500)
	for i := range event.Time(20) {
		s.runUntil(i * limit)
		sink.SetStalled(true)
		s.runUntil(i*limit + limit*9/10)
		sink.SetStalled(false)
	}
	if s.settle(); len(sink.arrivals) != 500 {
		t.Errorf("%d packets of 500 arrived; drops: %v", len(sink.arrivals), s.drops())
	}
}

// A stall pauses all eight lanes, but only one has anything to send.
func TestAStallBlocksAPortForAsLongAsItLasts(t *testing.T) {
	const stall = 100 * event.Microsecond
	for _, config := range []Config{{}, pfc(2, 0)} {
		s := newStarOf(config, ndr, ndr)
		sink := s.incast(200)
		sink.SetStalled(true)
		s.runUntil(stall)
		near(t, "the time blocked so far", sink.peer.Blocked(), stall-event.Span(cable))
		sink.SetStalled(false)
		s.settle()
		near(t, "the time blocked in all", sink.peer.Blocked(), stall)
		if len(sink.arrivals) != 200 {
			t.Errorf("%d packets of 200 arrived", len(sink.arrivals))
		}
	}
}

func TestAStallIsNotCountedAgainAsAWaitForCredits(t *testing.T) {
	s := newStarOf(Config{LaneBuffer: 9 * wire.KiB}, link(topology.NDR, 5*time.Microsecond), ndr)
	sink := s.incast(4)
	s.runUntil(event.Microsecond)
	sink.SetStalled(true)
	s.runUntil(100 * event.Microsecond)
	sink.SetStalled(false)
	s.settle()
	// The third packet comes in on the credits of the first, and waits until the stall's end has crossed the cable.
	near(t, "the time blocked", sink.peer.Blocked(), 105*event.Microsecond-event.Span(3*cable+2*switchLatency)-serialisation(ndr))
}

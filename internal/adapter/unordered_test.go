package adapter_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/incident"
	"github.com/ibfab/ibfab/internal/network"
	"github.com/ibfab/ibfab/internal/wire"
)

// copier writes all of one host's memory to another's, unordered.
type copier struct {
	*rig
	from, to       *end
	source, target adapter.Slice
	statuses       []adapter.Status
	copies         [copierPackets]int // sent of each
}

const copierPackets = 200

// newCopier takes a function that says which packets the sender's link loses, by their index and their copy's.
func newCopier(config network.Config, policy adapter.Policy, lose func(packet, nth int) bool) *copier {
	const size = copierPackets * 4096
	config.Framing, config.StoreAndForward, policy.Unordered = wire.UltraEthernet, true, true
	c := &copier{rig: newRigOf(config, small, 1, largeBurst), source: make(adapter.Slice, size), target: make(adapter.Slice, size)}
	must(rand.NewChaCha8([32]byte{}).Read(c.source))
	newEnd := func(host int, memory *adapter.Slice) *end {
		n := c.node(host, memory, size)
		return n.end(adapter.QPConfig{Service: wire.RC, SignalAll: true, SendCQ: n.cq(onCompletion(func(done adapter.Completion) {
			c.statuses = append(c.statuses, done.Status)
		}))})
	}
	c.from, c.to = newEnd(0, &c.source), newEnd(7, &c.target)
	c.from.attr.Timeout = 6
	connect(c.from, c.to)
	c.from.qp.Follow(&policy, acrossSmall)
	c.to.qp.Follow(&policy, acrossSmall)
	c.Net.Tap = func(p *wire.Packet) {
		if c.from.port().Impair(nil); p.Opcode == wire.WriteOnly {
			if c.copies[p.PSN]++; lose(int(p.PSN), c.copies[p.PSN]) {
				c.from.port().Impair(&network.Impairment{Lose: 1})
			}
		}
	}
	return c
}

func loseNone(int, int) bool { return false }

func (c *copier) write(offset int) {
	check(c.from.post(&adapter.SendWR{
		Op: adapter.OpWrite, SGEs: []adapter.SGE{c.from.sge(0, len(c.source))}, RemoteAddr: wire.VA(offset), RKey: c.to.mr.RKey(),
	}))
}

// finish gives the requests far longer than they need.
func (c *copier) finish(t *testing.T, want ...adapter.Status) {
	t.Helper()
	if c.runFor(20 * event.Millisecond); !slices.Equal(c.statuses, want) {
		t.Fatalf("completed with %v, want %v", c.statuses, want)
	}
	if want[0] == adapter.Success && !bytes.Equal(c.source, c.target) {
		t.Error("the bytes differ")
	}
}

func (c *copier) resent() (n int) {
	for _, copies := range c.copies {
		n += copies - 1
	}
	return n
}

func TestOnlyWhatIsLostIsSentAgain(t *testing.T) {
	lost := map[int]int{0: 1, 70: 3, copierPackets - 1: 2}
	c := newCopier(network.Config{}, adapter.Policy{}, func(packet, nth int) bool { return nth <= lost[packet] })
	c.write(0)
	c.finish(t, adapter.Success)
	// Without the last, which asks for an ACK, the receiver sits on those since its previous one.
	for packet, copies := range c.copies[:copierPackets-16] {
		if copies != 1+lost[packet] {
			t.Errorf("packet %d was sent %d times, and lost %d", packet, copies, lost[packet])
		}
	}
}

func TestATrimmedPacketIsSentAgainWithoutATimeOut(t *testing.T) {
	c := newCopier(network.Config{FlowControl: network.Trim, QueueLimit: 16 * wire.KiB}, adapter.Policy{}, loseNone)
	c.to.port().SetRate(acrossSmall.Rate / 4)
	c.write(0)
	c.finish(t, adapter.Success)
	trims, timeouts := int(c.to.port().Peer().Congestion.Trims), c.Net.Incidents.Count(c.from.port().ID, incident.AckTimeout)
	if trims == 0 || c.resent() != trims || timeouts != 0 {
		t.Errorf("%d packets were trimmed and %d sent again, with %d time-outs", trims, c.resent(), timeouts)
	}
}

func TestCreditsHoldASenderToItsReceiversRate(t *testing.T) {
	c := newCopier(network.Config{FlowControl: network.Trim, QueueLimit: 64 * wire.KiB}, adapter.Policy{FirstCredit: 16 * wire.KiB}, loseNone)
	c.to.port().SetRate(acrossSmall.Rate / 4)
	c.write(0)
	if c.finish(t, adapter.Success); c.resent() != 0 {
		t.Errorf("%d packets were sent again", c.resent())
	}
}

func TestResendsGetCreditWhileAnOrderedRequestWaits(t *testing.T) {
	c := newCopier(network.Config{}, adapter.Policy{FirstCredit: 1}, func(_, nth int) bool { return nth == 1 })
	c.write(0)
	check(c.from.post(&adapter.SendWR{Op: adapter.OpRead, RKey: c.to.mr.RKey()}))
	c.finish(t, adapter.Success, adapter.Success)
}

func TestAPacketThatIsAlwaysLostUsesUpItsRetries(t *testing.T) {
	c := newCopier(network.Config{}, adapter.Policy{}, func(packet, _ int) bool { return packet == 5 })
	c.write(0)
	if c.finish(t, adapter.RetryExceeded); c.copies[5] != 1+int(c.from.attr.RetryCount) {
		t.Errorf("it was sent %d times", c.copies[5])
	}
}

// The last packet is refused while an earlier one is missing, so its NAK has to wait.
func TestAnUnorderedWriteBeyondItsRegionFails(t *testing.T) {
	c := newCopier(network.Config{}, adapter.Policy{}, func(packet, nth int) bool { return packet == 5 && nth == 1 })
	c.write(1)
	c.finish(t, adapter.RemoteAccessError)
	if n := len(c.source) - 4096; !bytes.Equal(c.target[1:][:n], c.source[:n]) {
		t.Error("the packets before it did not all land")
	}
}

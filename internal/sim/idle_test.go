package sim

import (
	"fmt"
	"testing"

	"github.com/ibfab/ibfab/internal/adapter/timing"
)

// framing is what a network's specification adds to a packet, in bytes of the link.
type framing struct {
	network            string
	first, later, ack  float64
	padded, cutThrough bool
}

const (
	bth, reth, aeth, icrc = 12, 16, 4, 4
	ibFrame               = 8 + bth + icrc + 2       // with the LRH and the VCRC
	udpFrame              = 8 + 14 + 20 + 8 + 4 + 12 // preamble, Ethernet, IPv4, UDP, FCS and gap
	roceFrame             = udpFrame + bth + icrc
	ueRequest, ueAck      = udpFrame + 12 + 44, udpFrame + 32 // PDS and SES
	hpccINT               = 42
)

// No congestion control binds on an idle path, except HPCC's, which aims below the link's rate.
var framings = []framing{
	{"ib:routing=static", ibFrame + reth, ibFrame, ibFrame + aeth, true, true},
	{"ib:routing=static,cc=becn,cut-through=off", ibFrame + reth, ibFrame, ibFrame + aeth, true, false},
	{"ib:routing=adaptive", ibFrame + reth, ibFrame + reth, ibFrame + aeth, true, true}, // each packet has its address
	{"roce", roceFrame + reth, roceFrame, roceFrame + aeth, true, false},
	{"roce:cut-through=on", roceFrame + reth, roceFrame, roceFrame + aeth, true, true},
	{"ue", ueRequest, ueRequest, ueAck, false, false},
}

var dataRates = map[string]float64{"sdr": 8e9, "fdr": 56.25e9 * 64 / 66, "hdr": 200e9, "ndr": 400e9, "xdr": 800e9}

// onEachPath tries each speed over 1, 3 and 5 switches of a tree whose cables take 0.3 µs, and whose switches 0.12.
func onEachPath(t *testing.T, test func(t *testing.T, s setup, f framing, to int, switches, bytesPerMicro float64)) {
	for _, f := range framings {
		for speed, rate := range dataRates {
			for to, switches := range map[int]float64{1: 1, 2: 3, 15: 5} {
				t.Run(fmt.Sprint(f.network, "/", speed, "/", switches), func(t *testing.T) {
					s := setup{fabric: "fattree:hosts=16,radix=4,latency=300ns,switch-latency=120ns,speed=" + speed, network: f.network}
					test(t, s, f, to, switches, rate/8e6)
				})
			}
		}
	}
}

func TestIdleLatency(t *testing.T) {
	onEachPath(t, func(t *testing.T, s setup, f framing, to int, switches, bytesPerMicro float64) {
		for _, size := range []int{1, 4096, 50 * 4096} {
			packets, payload := (size+4095)/4096, float64(min(size, 4096))
			if f.padded {
				payload = max(payload, 4)
			}
			bytes := f.first + payload + float64(packets-1)*(f.later+payload) + f.ack
			if !f.cutThrough { // Each switch waits for the largest packet, and for the ACK.
				bytes += switches * (f.first + payload + f.ack)
			}
			want := 2*((switches+1)*0.3+switches*0.12) + bytes/bytesPerMicro

			s.traffic = fmt.Sprintf("flow:to=%d,size=%d", to, size)
			r := s.finish(t)
			near(t, s.traffic, r.FCT.Max, Micros(want), 1e-4)
			near(t, "its slowdown", r.Slowdown.Max, 1, 1e-4)
			if r.DataPackets != uint64(packets) {
				t.Errorf("%s took %d packets, want %d", s.traffic, r.DataPackets, packets)
			}
		}
	})
}

func TestSaturatedGoodput(t *testing.T) {
	onEachPath(t, func(t *testing.T, s setup, f framing, to int, _, bytesPerMicro float64) {
		// What one more megabyte adds leaves out the latency.
		s.traffic = fmt.Sprintf("flow:to=%d,size=1M", to)
		short := s.finish(t).FCT.Max
		s.traffic = fmt.Sprintf("flow:to=%d,size=2M", to)
		near(t, "goodput", (1<<20)/float64(s.finish(t).FCT.Max-short), bytesPerMicro*4096/(4096+f.later), 1e-4)
	})
}

func TestCreditsLimitALongLink(t *testing.T) {
	// A packet takes 65 blocks of credit, which are back a round trip after its tail has left.
	const packets, roundTrip = 128 * 1024 / 64 / 65, 2*10 + 0.15 + (4096+ibFrame)/50e3
	r := setup{fabric: "fattree:hosts=2,latency=10us", network: "ib:routing=static", traffic: "flow:size=100MB"}.finish(t)
	near(t, "goodput", r.Goodput, packets*4096*8/roundTrip/1e3, 0.005)
}

func TestHPCCLeavesItsHeadroom(t *testing.T) {
	r := setup{fabric: "small:latency=1us", network: "roce:cc=hpcc", traffic: "flow:size=40MB"}.finish(t)
	near(t, "goodput", r.Goodput, 0.95*400*4096/(4096+roceFrame+hpccINT), 0.02)
}

func TestLoneFlowHasNoSlowdown(t *testing.T) {
	for _, adapter := range append(timing.Names(), "cx7:pcie=3", "cx7:memory=gpu,affinity=sys", "cx7:memory=gpu,gpudirect=off", "cx7:inline=512") {
		for _, network := range []string{"ib:routing=static", "roce", "roce:mtu=256", "ue:entropies=1", "ib", "ue"} {
			for _, size := range []int{1, 220, 221, 512, 4096, 4097, 10_000, 1e6} {
				s := setup{fabric: "fattree:hosts=8,radix=4", network: network, adapter: adapter, traffic: fmt.Sprint("flow:size=", size)}
				r, share := s.finish(t), 2e-3
				if network == "ib" || network == "ue" { // A short last packet may overtake, or not.
					share = 0.03
				}
				near(t, fmt.Sprintf("the slowdown of %+v", s), r.Slowdown.Max, 1, share)
			}
		}
	}
}

func TestFlowOfSeveralMessages(t *testing.T) {
	const size = 1<<30 + 5000 // A message has at most 1 GiB.
	r := setup{fabric: "fattree:hosts=2", traffic: fmt.Sprint("flow:size=", size), adapter: "cx7"}.finish(t)
	if r.DataPackets != size/4096+1 {
		t.Errorf("%d packets, want %d", r.DataPackets, size/4096+1)
	}
	near(t, "slowdown", r.Slowdown.Max, 1, 1e-4)
}

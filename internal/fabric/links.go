package fabric

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ibfab/ibfab/internal/event"
	"github.com/ibfab/ibfab/internal/mgmt/agent"
	"github.com/ibfab/ibfab/internal/mgmt/mad"
	"github.com/ibfab/ibfab/topology"
)

// FindLinks returns the links of some ports and switches, each once, in the order of the description.
// Names are as for [topology.Fabric.Without]. It reads nothing that changes.
func (f *Fabric) FindLinks(names ...string) ([]*topology.Link, error) {
	rest, err := f.Description.Without(names...)
	if err != nil {
		return nil, err
	}
	var links []*topology.Link
	for i := range f.Description.Links {
		if l := &f.Description.Links[i]; len(rest.Links) > 0 && rest.Links[0] == *l {
			rest.Links = rest.Links[1:]
		} else {
			links = append(links, l)
		}
	}
	if len(links) == 0 {
		return nil, fmt.Errorf("%q has no link; name a cabled port, a host or a switch", strings.Join(names, " "))
	}
	return links, nil
}

// A CableChange returns what becomes of a link's cable, or says why it cannot.
type CableChange func(*topology.Link, agent.Cable) (agent.Cable, error)

var errUnplugged = errors.New("its cable is unplugged; bring the link up first")

// Unplug pulls a cable out.
func Unplug(_ *topology.Link, c agent.Cable) (agent.Cable, error) {
	c.Unplugged = true
	return c, nil
}

// Interrupt is [Unplug] for a cable that [Replug] will put back, and so refuses one that is out.
func Interrupt(l *topology.Link, c agent.Cable) (agent.Cable, error) {
	if c.Unplugged {
		return c, errUnplugged
	}
	return Unplug(l, c)
}

// Replug puts a cable back, no better than it was.
func Replug(_ *topology.Link, c agent.Cable) (agent.Cable, error) {
	c.Unplugged = false
	return c, nil
}

// Restore puts a sound cable in.
func Restore(*topology.Link, agent.Cable) (agent.Cable, error) { return agent.Cable{}, nil }

// Degrade has a cable carry no more than a speed and a width, of which zero leaves one as it is.
// If both are zero it takes one step down from what the cable carries now.
func Degrade(speed topology.Speed, width topology.Width) CableChange {
	return func(l *topology.Link, c agent.Cable) (agent.Cable, error) {
		now := agent.Cable{Speed: cmp.Or(c.Speed, l.Speed), Width: cmp.Or(c.Width, l.Width)}
		to := agent.Cable{Speed: cmp.Or(speed, now.Speed), Width: cmp.Or(width, now.Width)}
		switch {
		case c.Unplugged:
			return c, errUnplugged
		case speed == 0 && width == 0:
			return stepDown(now)
		case mad.WidthsUpTo(to.Width).Widest() != to.Width:
			return c, fmt.Errorf("no link is %dx wide; use 1x, 2x, 4x or 8x", to.Width)
		case to.Speed > now.Speed || to.Width > now.Width || to.Speed == l.Speed && to.Width == l.Width:
			return c, fmt.Errorf("its cable carries %dx %v, so %dx %v is no degradation; choose less", now.Width, now.Speed, to.Width, to.Speed)
		}
		return to, nil
	}
}

// stepDown loses lanes while there are any to lose, as failing cables do, and then speed.
func stepDown(c agent.Cable) (agent.Cable, error) {
	switch {
	case c.Width == 4 && c.Speed < topology.HDR: // 2x came with HDR.
		c.Width = 1
	case c.Width > 1:
		c.Width = mad.WidthsUpTo(c.Width - 1).Widest()
	case c.Speed > topology.SDR:
		c.Speed = mad.SpeedsUpTo(c.Speed - 1).Fastest()
	default:
		return c, errors.New("its cable carries 1x SDR, and nothing is slower; take the link down instead")
	}
	return c, nil
}

// ChangeCables changes all the cables of some links, or none. A link whose cable stays as it was does not drop.
func (f *Fabric) ChangeCables(links []*topology.Link, change CableChange) error {
	cables := make([]agent.Cable, len(links))
	for i, l := range links {
		var err error
		if cables[i], err = change(l, f.Agents.Cable(l.A)); err != nil {
			return fmt.Errorf("link %s -- %s: %w", f.Description.PortName(l.A), f.Description.PortName(l.B), err)
		}
	}
	for i, l := range links {
		if cables[i] != f.Agents.Cable(l.A) {
			f.Agents.SetCable(l.A, cables[i])
		}
	}
	return nil
}

// Settling returns a function that reports whether the built-in manager has yet to
// deal with a change that was made just now. That needs the clock to run, and may need its timers.
func (f *Fabric) Settling() func() bool {
	told := false
	f.Net.Clock.At(f.Net.Clock.Now()+f.settleTime(), event.Func(func() { told = true }))
	return func() bool { return !told || f.Sweeping() }
}

// settleTime is long enough for a link to train, and for its traps to cross the fabric.
func (f *Fabric) settleTime() event.Time {
	var cable, hop time.Duration
	for i := range f.Description.Links {
		cable = max(cable, f.Description.Links[i].Latency)
	}
	for i := range f.Description.Nodes {
		hop = max(hop, f.Description.Nodes[i].Latency)
	}
	return event.Millisecond + event.Time(min(mad.MaxHops, len(f.Description.Nodes)))*event.Span(cable+hop)
}

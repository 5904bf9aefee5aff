package topology

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A nodeSpec is what a file says of a node of any kind. What it leaves at zero stays as it is.
type nodeSpec struct {
	raw              bool // its name is no range, and need not be plain
	ports            int
	guid, systemGUID GUID
	description      string
	offer            portSpeed
	addresses        []Address
	split            []PortNum
	place            []int
}

// decode reads an entry, which may stand for several nodes, with the options of its kind.
func (s *nodeSpec) decode(entry *value, kind Kind, several func() bool, own ...option) error {
	err := entry.decode(slices.Concat([]option{into("raw", &s.raw, parseBool)}, own, []option{
		into("ports", &s.ports, between(1, maxPorts)),
		guidOption(&s.guid, several),
		into("speed", &s.offer, parseSpeed),
		into("width", &s.offer.width, parseWidth),
		into("description", &s.description, verbatim),
		into("system-guid", &s.systemGUID, parseGUID),
	}), "addresses")
	if err != nil {
		return err
	}
	for _, key := range []string{"addresses", "place"} {
		if f := entry.find(key); f != nil && several() {
			return f.errorf("the nodes of a range cannot share their %s; list them one by one", key)
		}
	}
	err = entry.eachEntry("addresses", "lid", func(entry *value) error {
		a, err := readAddress(entry, kind)
		s.addresses = append(s.addresses, a)
		return err
	})
	slices.SortStableFunc(s.addresses, func(a, b Address) int { return cmp.Compare(a.Port, b.Port) })
	return err
}

// namesOption reads a range of names, or a single name as it stands if the entry is raw.
func (s *nodeSpec) namesOption(key string, dst *[]string, check, checkRaw func(string) error) option {
	return into(key, dst, func(text string) ([]string, error) {
		if s.raw {
			return []string{text}, checkRaw(text)
		}
		return expandEach(check)(text)
	})
}

func readAddress(entry *value, kind Kind) (Address, error) {
	var (
		port, lid, lmc int
		guid           GUID
	)
	if kind != Switch {
		port = 1
	}
	err := entry.decode([]option{
		into("lid", &lid, between(0, math.MaxUint16)),
		into("lmc", &lmc, between(0, int(maxLMC))),
		into("port", &port, between(0, maxPorts)),
		into("guid", &guid, parseGUID),
	})
	return Address{Port: PortNum(port), GUID: guid, LID: LID(lid), LMC: LMC(lmc)}, err
}

func (d *description) apply(id NodeID, s nodeSpec) {
	n := &d.Nodes[id]
	n.Ports = cmp.Or(PortNum(s.ports), n.Ports)
	n.GUID = cmp.Or(s.guid, n.GUID)
	n.SystemGUID = cmp.Or(s.systemGUID, n.SystemGUID)
	n.Description = cmp.Or(s.description, n.Description)
	if s.addresses != nil {
		n.Addresses = s.addresses
	}
	if s.place != nil {
		n.Place = s.place
	}
	if old := d.offers[id]; s.offer != (portSpeed{}) {
		d.offers[id] = portSpeed{cmp.Or(s.offer.speed, old.speed), s.offer.width}
	}
	if s.split != nil {
		d.halves[id] = s.split
	}
}

func verbatim(text string) (string, error) { return text, nil }

func parseBool(text string) (bool, error) {
	b, err := strconv.ParseBool(text)
	if err != nil {
		return false, fmt.Errorf("%s is neither true nor false; write one of those", quote(text))
	}
	return b, nil
}

func checkPrintable(name string) error {
	if !printable(name) {
		return fmt.Errorf("%s cannot be a name; remove its control characters", quote(name))
	}
	return nil
}

// parsePortList reads "1-8,11,12".
func parsePortList(text string) ([]PortNum, error) {
	numbers, _, err := cutPiece("[" + strings.ReplaceAll(text, "]", "?") + "]")
	ports := make([]PortNum, len(numbers))
	for i, number := range numbers {
		n, bad := parseCount(number, 1, maxPorts)
		ports[i], err = PortNum(n), cmp.Or(err, bad)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a list of ports from 1 to %d; write one such as 1-8,11,12", quote(text), maxPorts)
	}
	slices.Sort(ports)
	return slices.Compact(ports), nil
}

// parsePlace reads "0,3,1".
func parsePlace(text string) ([]int, error) {
	var place []int
	for word := range strings.SplitSeq(text, ",") {
		n, err := parseCount(strings.TrimSpace(word), 0, maxHosts)
		if err != nil || len(place) == maxDims {
			return nil, fmt.Errorf("%s is not a place; write up to %d coordinates, such as 0,3,1", quote(text), maxDims)
		}
		place = append(place, n)
	}
	return place, nil
}

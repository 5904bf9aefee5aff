package topology

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const defaultCopperReach Length = 3

const maxPriceEntries = 4096

// Prices is a price file, as [ReadPrices] returns it.
type Prices struct {
	currency    string
	copperReach Length
	entries     []priceEntry
}

type priceEntry struct {
	item         string
	line         int
	price, watts *float64
}

// ReadPrices reads a price file, which is YAML. Errors begin with name and a line number.
func ReadPrices(name string, r io.Reader) (*Prices, error) {
	lines, err := readLines(name, r)
	if err != nil {
		return nil, err
	}
	root, err := parseYAML(name, lines)
	if err != nil {
		return nil, err
	}
	if !root.has("version") {
		return nil, root.errorf(`the key version is missing; a price file is YAML that begins with "version: %d"`, formatVersion)
	}
	if err := checkVersion(root); err != nil {
		return nil, err
	}
	p := &Prices{copperReach: defaultCopperReach}
	err = root.decode([]option{into("currency", &p.currency, verbatim), into("copper-reach", &p.copperReach, parseLength)}, "version", "items")
	if err != nil {
		return nil, err
	}
	if err := root.eachEntry("items", "item", p.readEntry); err != nil {
		return nil, err
	}
	if len(p.entries) == 0 {
		return nil, root.errorf(`the file prices nothing; add "items:", with an item and a price in each entry`)
	}
	return p, nil
}

func (p *Prices) readEntry(entry *value) error {
	e := priceEntry{line: entry.line}
	err := entry.decode([]option{into("item", &e.item, parseItem), into("price", &e.price, parseAmount), into("watts", &e.watts, parseAmount)})
	if err != nil {
		return err
	}
	switch i := slices.IndexFunc(p.entries, func(o priceEntry) bool { return strings.EqualFold(o.item, e.item) }); {
	case e.item == "":
		return entry.errorf(`this entry names no item; add one such as "item: switch NDR 64-port"`)
	case e.price == nil && e.watts == nil:
		return entry.errorf("%s has neither price nor watts; add one", quote(e.item))
	case i >= 0:
		return entry.errorf("%s is already on line %d; remove one of the two", quote(e.item), p.entries[i].line)
	case len(p.entries) == maxPriceEntries:
		return entry.errorf("a price file can have %d items at most; remove some", maxPriceEntries)
	}
	p.entries = append(p.entries, e)
	return nil
}

func parseItem(text string) (string, error) {
	const maxLen = 128
	item := strings.Join(strings.Fields(text), " ")
	if kind, _, _ := strings.Cut(item, " "); !slices.Contains(itemKinds, strings.ToLower(kind)) {
		return "", unknownWord("kind of item", kind, itemKinds)
	}
	if len(item) > maxLen {
		return "", fmt.Errorf("%s is longer than any item's name; copy one from the bill", quote(item))
	}
	return strings.ReplaceAll(item, " fiber", " fibre"), nil
}

// amountSyntax stops at two decimals, because "1.200" is twelve hundred in much of the world.
var amountSyntax = regexp.MustCompile(`^[0-9]{1,12}(\.[0-9]{1,2})?$`)

func parseAmount(text string) (*float64, error) {
	x, err := strconv.ParseFloat(text, 64)
	if err != nil || !amountSyntax.MatchString(text) {
		return nil, fmt.Errorf("%s is not a plain amount; write one such as 1200 or 8.50, "+
			"with no sign, unit or thousands separator, and two decimals at most", quote(text))
	}
	return &x, nil
}

// match returns the longest entry whose words an item's name begins with, or -1.
func (p *Prices) match(name string) int {
	best := -1
	for i, e := range p.entries {
		if strings.HasPrefix(strings.ToLower(name)+" ", strings.ToLower(e.item)+" ") && (best < 0 || len(e.item) > len(p.entries[best].item)) {
			best = i
		}
	}
	return best
}

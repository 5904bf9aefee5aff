package topology

// backToBack is two hosts and one cable, as adapters are benchmarked.
type backToBack struct{}

func (backToBack) options() []option { return nil }

func (backToBack) build(b *builder) error {
	port := func(name string) Port {
		host := b.addHost(name)
		return Port{b.Hosts[host].Adapters[0], 1}
	}
	b.addLink(port("host0"), port("host1"))
	return nil
}

package topology

// Load returns the valid fabric that a preset describes. An empty spec means "small".
func Load(spec string) (*Fabric, error) {
	if spec == "" {
		spec = defaultPreset
	}
	p, ok := findPreset(spec)
	if !ok {
		return nil, unknownWord("preset", spec, presetNames())
	}
	b := newBuilder(spec)
	if err := p.build(b, spec); err != nil {
		return nil, err
	}
	f, flaw := b.finish()
	if flaw != nil {
		return nil, flaw.err
	}
	return f, nil
}

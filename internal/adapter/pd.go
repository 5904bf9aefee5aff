package adapter

// PDNum names a protection domain in explanations.
type PDNum uint32

// PD is a protection domain: a QP reaches only the memory and address handles of its own.
type PD struct {
	adapter *Adapter
	num     PDNum
	users   users
}

// AllocPD makes a protection domain.
func (a *Adapter) AllocPD() (*PD, error) {
	if err := claim(&a.usage.PDs, MaxPDs, "PDs"); err != nil {
		return nil, err
	}
	a.pdNum++
	return &PD{adapter: a, num: a.pdNum}, nil
}

// Destroy frees the domain, which must be empty.
func (pd *PD) Destroy() error {
	if err := pd.users.busy("PD", "objects"); err != nil {
		return err
	}
	pd.adapter.usage.PDs--
	return nil
}

package verbs

import "github.com/ibfab/ibfab/internal/adapter"

// SRQConfig describes a shared receive queue.
type SRQConfig struct {
	MaxWRs  int // receives that it holds; 128 if zero
	MaxSGEs int // in one receive; 4 if zero
}

// SRQ is a shared receive queue: one pool of receives for many QPs.
type SRQ struct {
	object
	srq   *adapter.SRQ
	queue recvQueue
}

// CreateSRQ makes a shared receive queue. Its receives use the memory of pd,
// whatever the PD of the QP that takes them.
func (pd *PD) CreateSRQ(config SRQConfig) (*SRQ, error) {
	return get(pd, "CreateSRQ", func() (*SRQ, error) {
		s := &SRQ{queue: newRecvQueue(config.MaxWRs, config.MaxSGEs)}
		err := adapter.CheckSRQSize(s.queue.Capacity, s.queue.maxSGEs)
		if err != nil {
			return nil, err
		}
		if s.srq, err = pd.pd.CreateSRQ(&s.queue, s.listener(Event{SRQ: s})); err != nil {
			return nil, err
		}
		pd.device.adopt(&s.object, kindSRQ, s.srq.Destroy)
		return s, nil
	})
}

// PostRecv posts all of the receives, or none if it returns an error.
//
//go:noinline
func (s *SRQ) PostRecv(wrs ...RecvWR) error {
	return use(s, "PostRecv", func() error { return s.queue.post(wrs) })
}

// SetLimit asks for one [EventSRQLimit] when a message leaves fewer than n
// receives in the queue. Zero cancels.
func (s *SRQ) SetLimit(n int) error {
	return use(s, "SetLimit", func() error {
		if n < 0 || n > s.queue.Capacity {
			return invalid("the limit of this SRQ is from 0 to %d, not %d", s.queue.Capacity, n)
		}
		s.srq.SetLimit(n)
		return nil
	})
}

// Limit returns the limit, which is zero again once its event has come.
func (s *SRQ) Limit() (int, error) {
	return get(s, "Limit", func() (int, error) { return s.srq.Limit(), nil })
}

// Close frees the SRQ. It fails with [ErrBusy] while a QP uses it.
func (s *SRQ) Close() error { return closeObject(s) }

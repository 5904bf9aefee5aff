package cli

import (
	"io"

	"github.com/ibfab/ibfab/internal/adapter"
	"github.com/ibfab/ibfab/internal/check"
	"github.com/ibfab/ibfab/internal/mgmt/partition"
	"github.com/ibfab/ibfab/topology"
)

// readPartitions reads --partitions, and adds the file's flaws to the fabric's notes.
func (o *fabricFlags) readPartitions(desc *topology.Fabric) error {
	return readFile(o.partitionFile, func(name string, r io.Reader) (err error) {
		if o.partitions, err = partition.Read(name, r); err != nil {
			return err
		}
		notes, err := o.partitions.Check(desc, adapter.PKeyTableLen)
		for _, n := range notes {
			n.Kind = check.PartitionNote
			desc.Notes = append(desc.Notes, n)
		}
		return err
	})
}

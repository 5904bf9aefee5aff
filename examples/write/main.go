// Write starts a fabric and does an RDMA write between two of its hosts.
package main

import (
	"context"
	"fmt"

	"github.com/ibfab/ibfab"
	"github.com/ibfab/ibfab/verbs"
)

func main() {
	fabric := must(ibfab.Start("small"))
	a := must(must(fabric.Open("host0")).CreateEndpoint(verbs.RC))
	b := must(must(fabric.Open("host7")).CreateEndpoint(verbs.RC))
	must(0, verbs.Connect(a.QP, b.QP))
	src := must(a.PD.RegisterMR([]byte("hello"), 0))
	dst := must(b.PD.RegisterMR(make([]byte, 5), verbs.LocalWrite|verbs.RemoteWrite))
	must(0, a.QP.PostSend(verbs.SendWR{Op: verbs.OpWrite, SGEs: []verbs.SGE{src.SGE(0, 5)}, Remote: dst.Remote(0)}))
	must(0, must(a.CQ.Wait(context.Background())).Err())
	fmt.Printf("host7 has %q\n", dst.Bytes())
	must(0, fabric.Close())
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

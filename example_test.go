package ibfab_test

import (
	"fmt"
	"log"

	"github.com/ibfab/ibfab"
)

func ExampleStart() {
	fabric, err := ibfab.Start("fattree:hosts=2,speed=hdr")
	if err != nil {
		log.Fatal(err)
	}
	for _, host := range fabric.Hosts() {
		device, err := fabric.Open(host.Name)
		if err != nil {
			log.Fatal(err)
		}
		port, err := device.QueryPort(1)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(host.Name, host.Devices, port.State, port.Speed)
	}
	if err := fabric.Close(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// host0 [ibfab0] Active HDR
	// host1 [ibfab0] Active HDR
}

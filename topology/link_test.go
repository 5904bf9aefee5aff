package topology

import "testing"

func TestRates(t *testing.T) {
	for _, tt := range []struct {
		text, speed   string
		width         Width
		nominal, data Rate
	}{
		{"sdr", "SDR", 4, 10e9, 8e9},
		{"ddr", "DDR", 4, 20e9, 16e9},
		{"QDR", "QDR", 4, 40e9, 32e9},
		{"fdr10", "FDR10", 4, 40e9, 40e9},
		{"56G", "FDR", 4, 56e9, 54_545_454_544},
		{"25g", "EDR", 1, 25e9, 25e9},
		{"100 Gb/s", "EDR", 4, 100e9, 100e9},
		{"HDR100", "HDR", 2, 100e9, 100e9},
		{"200Gbps", "HDR", 4, 200e9, 200e9},
		{"ndr200", "NDR", 2, 200e9, 200e9},
		{"400G", "NDR", 4, 400e9, 400e9},
		{"xdr", "XDR", 4, 800e9, 800e9},
		{"1.6T", "GDR", 4, 1600e9, 1600e9},
	} {
		ps, err := parseSpeed(tt.text)
		l := Link{Speed: ps.speed, Width: ps.width}
		if err != nil || l.Speed.String() != tt.speed || l.Width != tt.width || l.NominalRate() != tt.nominal || l.DataRate() != tt.data {
			t.Errorf("got %dx %v, nominal %d, data %d, error %v; want %+v", l.Width, l.Speed, l.NominalRate(), l.DataRate(), err, tt)
		}
	}
	if got := (Link{Speed: SDR, Width: 1}).NominalRate(); got != 2.5e9 {
		t.Errorf("1x SDR is %d", got)
	}
	if l := (Link{Speed: 99, Width: 4}); l.DataRate() != 0 || l.NominalRate() != 0 || l.Speed.String() != "Speed(99)" {
		t.Errorf("%v has a rate", l.Speed)
	}
}

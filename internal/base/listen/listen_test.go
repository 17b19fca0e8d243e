package listen

import "testing"

func TestAddresses(t *testing.T) {
	for text, want := range map[string]string{
		"9100": "127.0.0.1:9100", ":9100": "127.0.0.1:9100", "localhost:0": "127.0.0.1:0",
		"0.0.0.0:9100": "0.0.0.0:9100", "[::]:9100": "[::]:9100", "[::1]:1": "[::1]:1",
		"": "", ":": "", "65536": "", "-1": "", "http": "", "127.0.0.1": "", "localhost": "", "::9100": "", "::1:9100": "",
		"[]:9100": "", "*:9100": "", "0:9100": "", "host:9100": "", "http://localhost:9100": "", ":9100/metrics": "",
	} {
		if got, ok := ParseAddress(text); ok != (want != "") || ok && got.String() != want {
			t.Errorf("%q gives %v, %v; want %q", text, got, ok, want)
		}
	}
}

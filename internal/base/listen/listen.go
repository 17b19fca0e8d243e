// Package listen opens the TCP ports that flags name. An address means loopback unless it says otherwise.
package listen

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"strings"
)

// ParseAddress reads PORT, :PORT, localhost:PORT or IP:PORT. All forms but the last mean the loopback interface.
func ParseAddress(text string) (address netip.AddrPort, ok bool) {
	if !strings.Contains(text, ":") {
		text = ":" + text
	}
	if host, port, _ := strings.Cut(text, ":"); host == "" || host == "localhost" {
		text = "127.0.0.1:" + port
	}
	address, err := netip.ParseAddrPort(text)
	return address, err == nil
}

// TCP listens at an address. Its error is only the reason, such as "address already in use".
func TCP(address netip.AddrPort) (*net.TCPListener, error) {
	network := "tcp"
	if address.Addr().Is4() { // or 0.0.0.0 would open IPv6 too
		network = "tcp4"
	}
	listener, err := net.ListenTCP(network, net.TCPAddrFromAddrPort(address))
	if call, isCall := errors.AsType[*os.SyscallError](err); isCall {
		err = call.Err
	}
	return listener, err
}

package metrics

import (
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"time"
)

var buildInfo = NewGauge("build_info", "Always 1, with the release as a label.", "version", "goversion")

// ParseAddress reads PORT, :PORT, localhost:PORT or IP:PORT. Only the last can mean an interface other than loopback.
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

// Server answers GET /metrics, and nothing else.
type Server struct {
	http *http.Server
	// URL has the port that was picked for port 0.
	URL string
}

// Listen turns counting on, and serves the metrics until Close.
func Listen(address netip.AddrPort, release string) (*Server, error) {
	network := "tcp"
	if address.Addr().Is4() { // or 0.0.0.0 would open IPv6 too
		network = "tcp4"
	}
	listener, err := net.ListenTCP(network, net.TCPAddrFromAddrPort(address))
	if err != nil {
		if call, isCall := errors.AsType[*os.SyscallError](err); isCall {
			err = call.Err
		}
		return nil, fmt.Errorf("cannot serve metrics at %s: %w", address, err)
	}
	enabled.Store(true)
	buildInfo.Set(1, release, runtime.Version())

	routes := http.NewServeMux()
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = w.Write(render()) // a scraper that has left knows it
	})
	server := &http.Server{
		Handler: routes, DisableGeneralOptionsHandler: true, MaxHeaderBytes: 16 << 10,
		ReadTimeout: 5 * time.Second, WriteTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
	}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Printf("metrics are no longer served: %v", err)
		}
	}()
	return &Server{server, fmt.Sprintf("http://%s/metrics", listener.Addr())}, nil
}

// Close frees the port, and cuts off any scrape.
func (s *Server) Close() { _ = s.http.Close() }

package metrics

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/netip"
	"os"
	"runtime"
	"syscall"
	"time"

	vm "github.com/VictoriaMetrics/metrics"

	"lakefs-mount/internal/base/listen"
)

var buildInfo = NewGauge("build_info", "Always 1, with the release as a label.", "version", "goversion")

// Server answers GET /metrics, and nothing else.
type Server struct {
	http *http.Server
	// URL is the endpoint, with the actual port if port 0 was asked for.
	URL string
}

// Listen turns counting on, and serves the metrics until Close.
func Listen(address netip.AddrPort, release string) (*Server, error) {
	listener, err := listen.TCP(address)
	if err != nil {
		return nil, fmt.Errorf("cannot serve metrics at %s: %w", address, err)
	}
	enabled.Store(true)
	buildInfo.Add(1, release, runtime.Version())

	routes := http.NewServeMux()
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		writeAll(w)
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

var started = time.Now()

// writeAll writes the declared metrics and the standard metrics of a process, less any that the system withholds. The
// library's own process metrics count CPU time only in ticks of 10 ms, and declare some of their totals as gauges.
func writeAll(w io.Writer) {
	for _, family := range declared {
		family.write(w)
	}
	gauge := func(name, help string, value uint64) {
		writeHeader(w, "gauge", name, help)
		vm.WriteGaugeUint64(w, name, value)
	}
	gauge("process_start_time_seconds", "When the process started, in seconds since 1970.", uint64(started.Unix()))
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil {
		writeHeader(w, "counter", "process_cpu_seconds_total", "User and system CPU time.")
		vm.WriteCounterFloat64(w, "process_cpu_seconds_total", float64(usage.Utime.Nano()+usage.Stime.Nano())/1e9)
	}
	var virtual, resident uint64
	statm, _ := os.ReadFile("/proc/self/statm")
	if _, err := fmt.Sscan(string(statm), &virtual, &resident); err == nil {
		gauge("process_virtual_memory_bytes", "Address space in use.", virtual*uint64(os.Getpagesize()))
		gauge("process_resident_memory_bytes", "Memory in use.", resident*uint64(os.Getpagesize()))
	}
	if descriptors, err := os.ReadDir("/proc/self/fd"); err == nil {
		gauge("process_open_fds", "Open file descriptors.", uint64(len(descriptors)-1)) // less the listing's own descriptor
	}
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) == nil {
		gauge("process_max_fds", "The limit on open file descriptors.", limit.Cur)
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	gauge("go_memstats_heap_alloc_bytes", "Memory of Go's objects, live or not yet collected.", memory.HeapAlloc)
	gauge("go_goroutines", "Goroutines that exist.", uint64(runtime.NumGoroutine()))
}

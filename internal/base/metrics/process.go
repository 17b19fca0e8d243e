package metrics

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"
)

var started = time.Now()

// process adds the figures of this process, under the names that dashboards know. It leaves out those that the system withholds.
func (p *page) process() {
	add := func(kind, name, help string, value float64) {
		p.header(kind, name, help)
		p.sample(name, nil, value)
	}
	add("gauge", "process_start_time_seconds", "When the process started, in seconds since 1970.", float64(started.UnixMilli())/1e3)
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil {
		add("counter", "process_cpu_seconds_total", "User and system CPU time.", float64(usage.Utime.Nano()+usage.Stime.Nano())/1e9)
	}
	if statm, err := os.ReadFile("/proc/self/statm"); err == nil {
		var virtual, resident float64
		if _, err := fmt.Sscan(string(statm), &virtual, &resident); err == nil {
			add("gauge", "process_virtual_memory_bytes", "Address space in use.", virtual*float64(os.Getpagesize()))
			add("gauge", "process_resident_memory_bytes", "Memory in use.", resident*float64(os.Getpagesize()))
		}
	}
	if descriptors, err := os.ReadDir("/proc/self/fd"); err == nil {
		add("gauge", "process_open_fds", "Open file descriptors.", float64(len(descriptors)-1)) // less that of the listing
	}
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) == nil {
		add("gauge", "process_max_fds", "The limit on open file descriptors.", float64(limit.Cur))
	}

	var memory runtime.MemStats
	runtime.ReadMemStats(&memory) // importing runtime/metrics would slow every command's start
	add("gauge", "go_memstats_heap_alloc_bytes", "Memory of Go's objects, live or not yet collected.", float64(memory.HeapAlloc))
	add("gauge", "go_goroutines", "Goroutines that exist.", float64(runtime.NumGoroutine()))
}

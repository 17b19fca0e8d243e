package main

import (
	"fmt"
	"log"
	"math"
	"os"
	"os/signal"
	"syscall"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"lakefs-mount/internal/base/listen"
	"lakefs-mount/internal/base/metrics"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/versions"
)

// service is what mount and serve share: a log, metrics, and reports to systemd.
type service struct {
	logPath, metricsAt string

	log      *log.Logger
	logFile  *os.File // nil for standard error
	endpoint *metrics.Server
}

func (s *service) addMetrics(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.metricsAt, "metrics", "", "serve Prometheus metrics at `ADDRESS`: a port on loopback, or IP:PORT")
}

func (s *service) checkFlags(cmd *cobra.Command) error {
	if _, isAddress := listen.ParseAddress(s.metricsAt); !isAddress && cmd.Flags().Changed("metrics") {
		return usagef("--metrics takes a port like 9100, or an IP address and a port like 0.0.0.0:9100 or [::1]:9100, not %q", s.metricsAt)
	}
	return nil
}

// serveMetrics serves the metrics until close, if --metrics asks for that.
func (s *service) serveMetrics() (err error) {
	if address, isAddress := listen.ParseAddress(s.metricsAt); isAddress {
		if s.endpoint, err = metrics.Listen(address, release); err != nil {
			return fmt.Errorf("%w; give --metrics another address, or port 0 for any that is free", err)
		}
	}
	return nil
}

func (s *service) close() {
	if s.endpoint != nil {
		s.endpoint.Close()
	}
}

// startLog opens the log, and records its path for later purges.
func (s *service) startLog(lake *versions.Lake) (_ *log.Logger, err error) {
	if s.logFile, err = openLog(s.logPath, lake.Dir()); err != nil {
		return nil, err
	}
	if s.logPath != "" {
		read.TreeOf(lake).NoteLog(s.logPath)
	}
	signal.Ignore(syscall.SIGPIPE) // a service outlives the reader of its log
	if s.log = log.Default(); s.logFile != nil {
		s.log = log.New(s.logFile, "", log.LstdFlags)
	}
	return s.log, nil
}

// ready tells a daemon's parent and systemd that the service answers.
func (s *service) ready() error {
	if s.endpoint != nil {
		s.log.Print("metrics are at ", s.endpoint.URL)
	}
	if err := detach(s.logFile); err != nil {
		return err
	}
	notifySystemd(fmt.Sprintf("%s\nMAINPID=%d", systemd.SdNotifyReady, os.Getpid()))
	return nil
}

// notifySystemd reports the service's state. It does nothing unless NOTIFY_SOCKET is set.
func notifySystemd(state string) {
	if _, err := systemd.SdNotify(false, state); err != nil {
		warn("the service manager cannot be reached at NOTIFY_SOCKET: %v", err)
	}
}

// openLog opens --log, or for a daemon the lake's log. A nil file means that the log is standard error.
func openLog(path, lakeDir string) (*os.File, error) {
	switch {
	case path != "":
		return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600) // private, as the log quotes rejected values
	case !isDaemon():
		return nil, nil
	}
	if file, err := lake.OpenLog(lakeDir); err == nil {
		return file, nil
	}
	return os.OpenFile(os.DevNull, os.O_WRONLY, 0) // this user may not write to the lake
}

// addCacheSize adds --cache-size, and returns a function that parses the flag. Without the flag, the size is 0.
func addCacheSize(cmd *cobra.Command) func() (int64, error) {
	text := cmd.Flags().String("cache-size", "", "keep at most this `SIZE` of merged rows and fetched files, as in 500MB or 2GiB (default: as init was told, or "+humanize.IBytes(versions.DefaultCacheSize)+")")
	return func() (int64, error) {
		if !cmd.Flags().Changed("cache-size") {
			return 0, nil
		}
		size, err := humanize.ParseBytes(*text)
		if err != nil || size > math.MaxInt64 {
			return 0, usagef("--cache-size takes a size like 500MB or 2GiB, not %q", *text)
		}
		return max(int64(size), 1), nil
	}
}

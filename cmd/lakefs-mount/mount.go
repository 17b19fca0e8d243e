package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"math"
	"os"
	"os/signal"
	"syscall"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"lakefs-mount/fusefs"
	"lakefs-mount/internal/base"
	"lakefs-mount/internal/base/metrics"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/versions"
)

func mountCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:  "mount LAKE MOUNTPOINT",
		Args: cobra.ExactArgs(2), ValidArgsFunction: completeFolders,
	}
	var options fusefs.Options
	daemon := cmd.Flags().Bool("daemon", false, "run in the background, and return once the mount answers")
	logPath := cmd.Flags().String("log", "", "append commits and the reasons for errors to `FILE`, not to standard error (for a daemon, LAKE/mount.log)")
	cmd.Flags().BoolVar(&options.AllowOther, "allow-other", false, "let every other user read the tables, whatever the lake's own mode")
	cmd.Flags().BoolVar(&options.NoPassthrough, "no-passthrough", false, "serve all reads from this process, even where the kernel could")
	cmd.Flags().StringVar(&options.WriteGroup, "write-group", "", "with --allow-other, let the members of `GROUP` write")
	cmd.Flags().BoolVar(&options.ReadOnly, "read-only", false, "refuse all writes")
	cmd.Flags().StringVar(&options.CacheDir, "cache-dir", "", "keep merged rows and fetched files in `FOLDER`, not in LAKE/_cache")
	cacheSize := addCacheSize(cmd)
	metricsAt := cmd.Flags().String("metrics", "", "serve Prometheus metrics at `ADDRESS`: a port on loopback, or IP:PORT")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if options.CacheSize, err = cacheSize(); err != nil {
			return err
		}
		if options.WriteGroup != "" && (!options.AllowOther || options.ReadOnly) {
			return usagef("--write-group needs --allow-other, and cannot go with --read-only")
		}
		address, isAddress := metrics.ParseAddress(*metricsAt)
		if !isAddress && cmd.Flags().Changed("metrics") {
			return usagef("--metrics takes a port like 9100, or an IP address and a port like 0.0.0.0:9100 or [::1]:9100, not %q", *metricsAt)
		}
		if err := checkHidesNoBranch(args[1]); err != nil {
			return err
		}
		if *daemon && !isDaemon() {
			return startDaemon()
		}
		var endpoint *metrics.Server
		if isAddress {
			if endpoint, err = metrics.Listen(address, release); err != nil {
				return fmt.Errorf("%w; give --metrics another address, or port 0 for any that is free", err)
			}
			defer endpoint.Close()
		}
		return serve(cmd.Context(), args[0], args[1], *logPath, endpoint, options)
	}
	return cmd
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

func serve(ctx context.Context, lakeDir, mountPoint, logPath string, endpoint *metrics.Server, options fusefs.Options) error {
	lake, err := openLake(lakeDir)
	if err != nil {
		return err
	}
	if _, err := fs.ReadDir(lake.FS(ctx), "."); err != nil { // fail now, not with EIO on the first read
		return err
	}
	if err := read.TreeOf(lake).CheckServers(ctx); err != nil {
		return err
	}
	logFile, err := openLog(logPath, lake.Dir())
	if err != nil {
		return err
	}
	if logPath != "" {
		read.TreeOf(lake).NoteLog(logPath)
	}
	signal.Ignore(syscall.SIGPIPE) // a mount outlives the reader of its log
	options.Log = log.Default()
	if logFile != nil {
		options.Log = log.New(logFile, "", log.LstdFlags)
	}
	base.UseHugePages()
	server, err := fusefs.Mount(lake, mountPoint, options)
	if err != nil {
		return err
	}
	if endpoint != nil {
		options.Log.Print("metrics are at ", endpoint.URL)
	}
	if err := detach(logFile); err != nil {
		return errors.Join(err, server.Shutdown())
	}
	notifySystemd(fmt.Sprintf("%s\nMAINPID=%d", systemd.SdNotifyReady, os.Getpid()))

	unmounted := make(chan struct{})
	go func() {
		server.Wait()
		close(unmounted)
	}()
	select {
	case <-unmounted:
		return nil
	case <-ctx.Done():
		notifySystemd(systemd.SdNotifyStopping)
		return server.Shutdown()
	}
}

// notifySystemd reports the mount's state. It does nothing unless NOTIFY_SOCKET is set.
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

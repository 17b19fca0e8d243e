package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"

	"lakefs-mount/fusefs"
	"lakefs-mount/internal/base"
	"lakefs-mount/internal/read"
)

func mountCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:  "mount LAKE MOUNTPOINT",
		Args: cobra.ExactArgs(2), ValidArgsFunction: completeFolders,
	}
	var options fusefs.Options
	daemon := cmd.Flags().Bool("daemon", false, "run in the background, and return once the mount answers")
	var service service
	cmd.Flags().StringVar(&service.logPath, "log", "", "append commits and the reasons for errors to `FILE`, not to standard error (for a daemon, LAKE/mount.log)")
	cmd.Flags().BoolVar(&options.AllowOther, "allow-other", false, "let every other user read the tables, whatever the lake's own mode")
	cmd.Flags().BoolVar(&options.NoPassthrough, "no-passthrough", false, "serve all reads from this process, even where the kernel could")
	cmd.Flags().StringVar(&options.WriteGroup, "write-group", "", "with --allow-other, let the members of `GROUP` write")
	cmd.Flags().BoolVar(&options.ReadOnly, "read-only", false, "refuse all writes")
	cmd.Flags().StringVar(&options.CacheDir, "cache-dir", "", "keep merged rows and fetched files in `FOLDER`, not in LAKE/_cache")
	cacheSize := addCacheSize(cmd)
	service.addMetrics(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if options.CacheSize, err = cacheSize(); err != nil {
			return err
		}
		if options.WriteGroup != "" && (!options.AllowOther || options.ReadOnly) {
			return usagef("--write-group needs --allow-other, and cannot go with --read-only")
		}
		if err := cmp.Or(service.checkFlags(cmd), checkHidesNoBranch(args[1])); err != nil {
			return err
		}
		if *daemon && !isDaemon() {
			return startDaemon()
		}
		if err := service.serveMetrics(); err != nil {
			return err
		}
		defer service.close()
		return mount(cmd.Context(), args[0], args[1], &service, options)
	}
	return cmd
}

func mount(ctx context.Context, lakeDir, mountPoint string, service *service, options fusefs.Options) error {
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
	if options.Log, err = service.startLog(lake); err != nil {
		return err
	}
	base.UseHugePages()
	server, err := fusefs.Mount(lake, mountPoint, options)
	if err != nil {
		return err
	}
	if err := service.ready(); err != nil {
		return errors.Join(err, server.Shutdown())
	}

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

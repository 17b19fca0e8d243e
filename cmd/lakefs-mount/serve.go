package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	systemd "github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/base/listen"
	"lakefs-mount/internal/catalog"
	"lakefs-mount/internal/catalog/rest"
	"lakefs-mount/internal/read"
	"lakefs-mount/versions"
)

const tokenVariable, readTokenVariable = "LAKEFS_MOUNT_TOKEN", "LAKEFS_MOUNT_READ_TOKEN"

// serveFlags are the flags of serve.
type serveFlags struct {
	service
	listen, certFile, keyFile string
	allowPlainHTTP, asJSON    bool
}

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "serve LAKE", Args: cobra.ExactArgs(1), ValidArgsFunction: completeFolders}
	var f serveFlags
	cmd.Flags().StringVar(&f.listen, "listen", "127.0.0.1:8181", "listen at `ADDRESS`: a port on loopback, or IP:PORT; port 0 takes a free one")
	cmd.Flags().StringVar(&f.certFile, "tls-cert", "", "serve HTTPS with the certificate chain in the PEM `FILE`")
	cmd.Flags().StringVar(&f.keyFile, "tls-key", "", "read the certificate's private key from the PEM `FILE`")
	cmd.Flags().BoolVar(&f.allowPlainHTTP, "allow-plain-http", false, "listen beyond loopback without TLS, which shows the tokens to the network")
	cmd.Flags().StringVar(&f.logPath, "log", "", "append commits and the reasons for errors to `FILE`, not to standard error")
	cmd.Flags().BoolVar(&f.asJSON, "json", false, "print the address, the token files and the settings as one line of JSON")
	f.addMetrics(cmd)
	cacheSize := addCacheSize(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		size, err := cacheSize()
		if err := cmp.Or(err, f.checkFlags(cmd)); err != nil {
			return err
		}
		address, options, err := f.transport()
		if err != nil {
			return err
		}
		lake, err := openLake(args[0])
		if err == nil {
			err = lake.SetCache("", size)
		}
		if err != nil {
			return err
		}
		return f.serve(cmd.Context(), lake, address, options)
	}
	return cmd
}

// transport returns where and how to listen.
func (f *serveFlags) transport() (address netip.AddrPort, options rest.Options, _ error) {
	address, isAddress := listen.ParseAddress(f.listen)
	if !isAddress {
		return address, options, usagef("--listen takes a port like 8181, or an IP address and a port like 0.0.0.0:8181 or [::1]:8181, not %q", f.listen)
	} else if (f.certFile == "") != (f.keyFile == "") {
		return address, options, usagef("--tls-cert and --tls-key go together")
	}
	if options.AllowPlainHTTP = f.allowPlainHTTP; f.certFile != "" {
		certificate, err := tls.LoadX509KeyPair(f.certFile, f.keyFile)
		if err != nil {
			return address, options, fmt.Errorf("cannot use --tls-cert and --tls-key: %w", err)
		}
		options.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	}
	if err := options.CheckAddress(address.Addr().AsSlice()); err != nil {
		return address, options, usagef("%v; give --tls-cert and --tls-key, or on a network that you trust, --allow-plain-http", err)
	}
	return address, options, nil
}

func (f *serveFlags) serve(ctx context.Context, lake *versions.Lake, address netip.AddrPort, options rest.Options) error {
	listener, err := listen.TCP(address)
	if err != nil {
		return fmt.Errorf("cannot listen at %s: %w; give --listen another address, or port 0 for any that is free", address, err)
	}
	if err := f.serveMetrics(); err != nil {
		return err
	}
	defer f.close()
	c, err := catalog.Open(ctx, read.TreeOf(lake))
	if err != nil {
		return err
	}
	started := serving{URI: uriOf(listener.Addr().(*net.TCPAddr).AddrPort(), options.TLS)}
	if options.Token, started.TokenFile, err = findToken(tokenVariable, lake, "serve.token"); err != nil {
		return err
	}
	if options.ReadToken, started.ReadTokenFile, err = findToken(readTokenVariable, lake, "serve-read.token"); err != nil {
		return err
	}
	if options.Log, err = f.startLog(lake); err != nil {
		return err
	}
	server, err := rest.NewServer(c, options)
	if err != nil {
		return err
	}
	base.UseHugePages()
	started.Settings = c.Settings(started.URI, tokenVariable)
	if err := cmp.Or(f.ready(), printResult(f.asJSON, started, started.lines(lake.Dir())...)); err != nil {
		return err
	}
	running, stop := context.WithCancel(context.Background())
	defer stop()
	context.AfterFunc(ctx, func() {
		notifySystemd(systemd.SdNotifyStopping)
		stop()
	})
	return server.Serve(running, listener)
}

// findToken returns the token in a variable, or else the token in a file of the lake's folder and that file's path.
func findToken(variable string, lake *versions.Lake, name string) (token, path string, err error) {
	if token := strings.TrimSpace(os.Getenv(variable)); token != "" {
		return token, "", nil
	}
	path = filepath.Join(lake.Dir(), name)
	if token, err = rest.TokenIn(path); err != nil {
		err = fmt.Errorf("%w\nyou can also give the token in %s", err, variable)
	}
	return token, path, err
}

// uriOf returns the URI that clients are likeliest to reach and to trust: with a name of the certificate, or else of this machine.
func uriOf(address netip.AddrPort, config *tls.Config) string {
	scheme, host := "http", address.Addr().String()
	if name, err := os.Hostname(); err == nil && address.Addr().IsUnspecified() {
		host = name
	}
	if config != nil {
		scheme = "https"
		if leaf := config.Certificates[0].Leaf; leaf.VerifyHostname(host) != nil {
			if i := slices.IndexFunc(leaf.DNSNames, func(name string) bool { return !strings.HasPrefix(name, "*") }); i >= 0 {
				host = leaf.DNSNames[i]
			} else if len(leaf.IPAddresses) > 0 {
				host = leaf.IPAddresses[0].String()
			}
		}
	}
	return scheme + "://" + net.JoinHostPort(host, fmt.Sprint(address.Port()))
}

// serving is what serve prints at its start. It has no token, since a service's output goes to the journal.
type serving struct {
	URI           string             `json:"uri"`
	TokenFile     string             `json:"token_file,omitempty"`
	ReadTokenFile string             `json:"read_token_file,omitempty"`
	Settings      []catalog.Settings `json:"settings"`
}

func (s serving) lines(lakeDir string) []string {
	export := func(file, variable string) string {
		if file == "" {
			return fmt.Sprintf("# set %s to what this process was given in %s", tokenVariable, variable)
		}
		return fmt.Sprintf("export %s=$(cat %s)", tokenVariable, shellescape.Quote(file))
	}
	lines := []string{ // pasted whole, the shell's lines give the token that may write
		fmt.Sprintf("The Iceberg catalog of %s is at %s", lakeDir, s.URI),
		"", "# The token (the shell that starts the engine)", export(s.TokenFile, tokenVariable),
		"# or, only to read: " + strings.TrimPrefix(export(s.ReadTokenFile, readTokenVariable), "# "),
	}
	for _, each := range s.Settings {
		lines = append(lines, "", fmt.Sprintf("# %s (%s)", each.Engine, each.Where))
		lines = append(lines, strings.Split(strings.TrimSuffix(each.Text, "\n"), "\n")...)
	}
	return lines
}

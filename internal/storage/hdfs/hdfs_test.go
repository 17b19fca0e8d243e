package hdfs

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	client "github.com/colinmarc/hdfs/v2"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/retry"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestOpenTakesAPathAsItIsOrSaysWhatIsWrong(t *testing.T) {
	for url, want := range map[string]string{
		"hdfs://nn:9000/a b/é%20/": "hdfs://nn:9000/a b/é%20/x",
		"hdfs://service":           "hdfs://service/x",
		"hdfs://[::1]:8020/a@b":    "hdfs://[::1]:8020/a@b/x",
	} {
		if got := must(Open(url)).Locate("x"); got != want {
			t.Errorf("%s has %s; want %s", url, got, want)
		}
	}
	for url, want := range map[string]string{
		"hdfs://me:hunter2@nn/a":  "holds no user or password",
		"hdfs://me:hun/ter2@nn/a": "holds no user or password",
		"hdfs://nn:99999/a":       "is not like",
		"hdfs://nn1,nn2/a":        "is not like",
		"hdfs://nn/a/../b":        `".."`,
		"hdfs://nn//a":            "empty",
		"hdfs://nn/a:b":           "colon",
		"hdfs://nn/\xff":          "UTF-8",
	} {
		if _, err := Open(url); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "ter2") {
			t.Errorf("%s gives %v; want %q", url, err, want)
		}
	}
}

func FuzzOpen(f *testing.F) {
	f.Add("nn:8020/a b/c/")
	f.Fuzz(func(t *testing.T, rest string) {
		b, err := Open(scheme + "n" + rest)
		if err != nil {
			return
		}
		if again, err := Open(b.Locate("")); err != nil || again.Locate("a") != b.Locate("")+"/a" {
			t.Errorf("%q does not open as itself: %v", b.Locate(""), err)
		}
	})
}

func TestConfigurationNamesTheClustersThatALogMayReach(t *testing.T) {
	t.Setenv("SECOND_NODE", "two")
	conf := newConfig(map[string]string{
		"fs.defaultFS": "\n  hdfs://${first}/\n", "\tfirst\n": "a", "loop": "${loop}${loop}",
		"dfs.nameservices":               "a, b",
		"dfs.ha.namenodes.a":             "x,y",
		"dfs.namenode.rpc-address.a.x":   " one ",
		"dfs.namenode.rpc-address.a.y":   "${env.SECOND_NODE}:${env.NO_SUCH_PORT:-9000}",
		"dfs.namenode.rpc-address.b":     "three:8020",
		"dfs.namenode.rpc-address.other": "four:8020",
	})
	if nodes := conf.nameNodes(conf.defaultHost()); !slices.Equal(nodes, []string{"one:8020", "two:9000"}) {
		t.Errorf("the default file system has the name nodes %q", nodes)
	}
	for _, c := range []struct{ table, file, want string }{
		{"a", "two:9000", "a"}, {"one:8020", "a", "one:8020"}, {"nn", "nn:8020", "nn"}, {"a", "b", "b"},
		{"a", "two", ""}, {"a", "other", ""}, {"nn", "nn:22", ""},
	} {
		if host, ok := conf.resolveHost(c.table, c.file); ok != (c.want != "") || ok && host != c.want {
			t.Errorf("a table on %s reaches a file on %s by %q, %v", c.table, c.file, host, ok)
		}
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for name, value := range map[string]string{"dfs.replication": "three", "fs.permissions.umask-mode": "u=rwx"} {
		if _, err := newCluster(config{name: value}, "nn"); !errors.Is(err, storage.ErrUnavailable) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s = %s gives %v", name, value, err)
		}
	}
}

// fakeNameNode serves each connection with a function, and returns a backend that uses it.
func fakeNameNode(t *testing.T, conf config, serve func(net.Conn)) *backend {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			go func() {
				defer func() { _ = socket.Close() }()
				serve(socket)
			}()
		}
	}()
	c := must(newCluster(conf, listener.Addr().String()))
	t.Cleanup(c.forget)
	return &backend{host: listener.Addr().String(), root: "/", connect: func() (*cluster, error) { return c, nil }}
}

func TestAFailingNameNodeNeverPassesForAMissingFile(t *testing.T) {
	for name, serve := range map[string]func(net.Conn){
		"hangs up":  func(net.Conn) {},
		"is silent": func(socket net.Conn) { _, _ = io.Copy(io.Discard, socket) },
	} {
		b := fakeNameNode(t, nil, serve)
		must(b.connect()).timeout = 20 * time.Millisecond
		_, err := b.Stat(t.Context(), "a")
		if !errors.Is(err, storage.ErrUnavailable) || !errors.As(err, new(retry.Transient)) || !strings.Contains(err.Error(), b.Locate("a")) {
			t.Errorf("a name node that %s gives %v", name, err)
		}
		err = storage.Put(t.Context(), b, "a", storage.Exclusive, func(io.Writer) error { return nil })
		if !errors.Is(err, storage.ErrUnavailable) || errors.Is(err, storage.ErrInDoubt) {
			t.Errorf("a write to a name node that %s gives %v", name, err)
		}
	}
}

func TestCancelingEndsARequest(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	isClosed := make(chan struct{})
	b := fakeNameNode(t, nil, func(socket net.Conn) {
		cancel()
		_, _ = io.Copy(io.Discard, socket)
		close(isClosed)
	})
	must(b.connect()).timeout = time.Hour
	if _, err := b.Stat(ctx, "a"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	<-isClosed
}

func TestBadKerberosFilesGiveTheWayOutAndNoKeys(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "credentials")
	t.Setenv("KRB5_CONFIG", os.DevNull)
	var hasConnected atomic.Bool
	conf := config{"hadoop.security.authentication": "kerberos", "dfs.namenode.kerberos.principal": "hdfs/_HOST@TEST"}
	b := fakeNameNode(t, conf, func(net.Conn) { hasConnected.Store(true) })
	for _, variable := range []string{"KRB5CCNAME", "KRB5_CLIENT_KTNAME"} {
		t.Setenv("KRB5_CLIENT_KTNAME", "")
		t.Setenv(variable, "FILE:"+file)
		for _, content := range []string{"", "\x05", "\x05\x04\x00\x0csecret", "\x05\x02\x00\x00\x00\x40secret"} {
			must(0, os.WriteFile(file, []byte(content), 0o600))
			_, err := b.Stat(t.Context(), "a")
			if !errors.Is(err, storage.ErrUnavailable) || !strings.Contains(err.Error(), "kinit") || strings.Contains(err.Error(), "secret") {
				t.Errorf("%q in %s gives %v", content, variable, err)
			}
		}
		must(0, os.Remove(file))
		if _, err := b.Stat(t.Context(), "a"); !errors.Is(err, storage.ErrUnavailable) || hasConnected.Load() {
			t.Errorf("no file in %s gives %v", variable, err)
		}
	}
}

// This is what an upgrade of the library is most likely to break.
func TestOwnCallsGoOverTheLibrarysConnection(t *testing.T) {
	sent := make(chan []byte, 1)
	b := fakeNameNode(t, nil, func(socket net.Conn) {
		var got []byte
		for buffer := make([]byte, 1024); !bytes.Contains(got, []byte("/to")); {
			n, err := socket.Read(buffer)
			if got = append(got, buffer[:n]...); err != nil {
				break
			}
		}
		sent <- got
	})
	c := conn{Client: must(client.NewClient(client.ClientOptions{Addresses: []string{b.host}, User: "user"}))}
	err := c.rename("/from", "/to", false)
	if _ = c.Close(); err == nil || !bytes.Contains(<-sent, []byte("rename2")) {
		t.Errorf("a rename that gets no answer gives %v, or was not sent", err)
	}
}

package hdfs

import (
	"cmp"
	"io/fs"
	"net"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"sync"

	client "github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/storage"
)

const defaultPort = "8020"

// config is the properties of core-site.xml and hdfs-site.xml.
type config hadoopconf.HadoopConf

var fromEnvironment = sync.OnceValues(func() (config, error) {
	properties, err := hadoopconf.LoadFromEnvironment()
	if err != nil {
		return nil, storage.Unavailable("Hadoop's configuration cannot be read: %v; check HADOOP_CONF_DIR", err)
	}
	return newConfig(properties), nil
})

var reference = base.LazyRegexp(`\$\{[^${}\s]+\}`)

// newConfig trims names and values, and replaces ${property} and ${env.VARIABLE}, as Hadoop does.
func newConfig(properties map[string]string) config {
	const maxDepth = 4
	conf := config{}
	for name, value := range properties {
		conf[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	expand := func(text string) string {
		name := text[2 : len(text)-1]
		if variable, is := strings.CutPrefix(name, "env."); is {
			variable, fallback, _ := strings.Cut(variable, ":-")
			return cmp.Or(os.Getenv(variable), fallback, text)
		} else if value := conf[name]; value != "" && !strings.Contains(value, text) {
			return value
		}
		return text
	}
	for range maxDepth {
		for name, value := range conf {
			conf[name] = reference().ReplaceAllStringFunc(value, expand)
		}
	}
	return conf
}

// defaultHost returns the host of fs.defaultFS, or "" if that is not on HDFS.
func (c config) defaultHost() string {
	rest, isHDFS := strings.CutPrefix(cmp.Or(c["fs.defaultFS"], c["fs.default.name"]), scheme)
	if !isHDFS {
		return ""
	}
	host, _, _ := strings.Cut(rest, "/")
	return host
}

func (c config) service(name string) []string {
	return hadoopconf.HadoopConf(c).NamenodesForNameservice(name)
}

// nameNodes returns the addresses that the host of a URL stands for.
func (c config) nameNodes(host string) []string {
	addresses := c.service(host)
	if addresses == nil {
		addresses = []string{host}
	}
	for i, address := range addresses {
		if _, _, err := net.SplitHostPort(address); err != nil {
			addresses[i] += ":" + defaultPort
		}
	}
	return addresses
}

func (c config) resolveHost(table, file string) (host string, ok bool) {
	own := c.nameNodes(table)
	if slices.ContainsFunc(c.nameNodes(file), func(address string) bool { return slices.Contains(own, address) }) {
		return table, true
	}
	return file, c.service(file) != nil || file == c.defaultHost()
}

// settings is what a client takes from the configuration.
type settings struct {
	options     client.ClientOptions // without an address or credentials
	hasKerberos bool
	replication int // 0 for the name node's default
	umask       fs.FileMode
}

func (c config) settings() (s settings, err error) {
	s.options = client.ClientOptionsFromConf(hadoopconf.HadoopConf(c))
	s.hasKerberos, s.options.KerberosClient = s.options.KerberosClient != nil, nil
	if s.options.User = os.Getenv("HADOOP_USER_NAME"); s.options.User == "" && !s.hasKerberos {
		current, err := user.Current()
		if err != nil {
			return s, storage.Unavailable("this user has no name to give to HDFS (%v); set HADOOP_USER_NAME", err)
		}
		s.options.User = current.Username
	}
	if !s.hasKerberos { // Hadoop ignores the setting on a cluster without security
		if s.options.SkipSaslForPrivilegedDatanodePorts {
			s.options.DataTransferProtection = ""
		}
	} else if s.options.KerberosServicePrincipleName == "" {
		return s, storage.Unavailable("Hadoop's configuration asks for Kerberos, but lacks dfs.namenode.kerberos.principal; add that to hdfs-site.xml")
	}
	if s.replication, err = strconv.Atoi(cmp.Or(c["dfs.replication"], "0")); err != nil || s.replication < 0 {
		return s, storage.Unavailable("dfs.replication is %q in Hadoop's configuration; make it a number", c["dfs.replication"])
	}
	const umaskName = "fs.permissions.umask-mode"
	umask, err := strconv.ParseUint(cmp.Or(c[umaskName], "022"), 8, 9)
	if err != nil {
		return s, storage.Unavailable("%s is %q in Hadoop's configuration; write it in octal, like 022", umaskName, c[umaskName])
	}
	s.umask = fs.FileMode(umask)
	return s, nil
}

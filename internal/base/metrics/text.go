package metrics

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

const contentType = "text/plain; version=0.0.4; charset=utf-8"

// page is a text in Prometheus's format.
type page struct{ bytes.Buffer }

func render() []byte {
	declared.Lock()
	families := slices.Clone(declared.families)
	declared.Unlock()
	slices.SortFunc(families, func(a, b *family) int { return strings.Compare(a.name, b.name) })

	var p page
	for _, f := range families {
		p.family(f)
	}
	p.process()
	return p.Bytes()
}

func (p *page) family(f *family) {
	if len(f.labels) == 0 {
		f.find(nil) // it shows as 0 before its first use
	}
	f.mutex.RLock()
	all := maps.Clone(f.series)
	f.mutex.RUnlock()

	p.header(f.kind, f.name, f.help)
	for _, key := range slices.SortedFunc(maps.Keys(all), func(a, b labelKey) int { return slices.Compare(a[:], b[:]) }) {
		var labels []string
		for i, name := range f.labels {
			labels = append(labels, label(name, key[i]))
		}
		if f.kind == "histogram" {
			p.histogram(f.name, labels, all[key])
		} else {
			p.sample(f.name, labels, float64(all[key].value.Load()))
		}
	}
}

func (p *page) histogram(name string, labels []string, s *series) {
	var count float64
	for i := range s.counts {
		bound := "+Inf"
		if i < len(buckets) {
			bound = number(buckets[i].Seconds())
		}
		count += float64(s.counts[i].Load())
		p.sample(name+"_bucket", append(labels, label("le", bound)), count)
	}
	p.sample(name+"_sum", labels, float64(s.value.Load())/1e6)
	p.sample(name+"_count", labels, count)
}

func (p *page) header(kind, name, help string) {
	fmt.Fprintf(&p.Buffer, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, escape(help), kind)
}

func (p *page) sample(name string, labels []string, value float64) {
	if len(labels) > 0 {
		name += "{" + strings.Join(labels, ",") + "}"
	}
	fmt.Fprintln(&p.Buffer, name, number(value))
}

func number(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

// label cannot use %q, as the format has only three escapes.
func label(name, value string) string {
	return name + `="` + strings.ReplaceAll(escape(value), `"`, `\"`) + `"`
}

func escape(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), `\`, `\\`), "\n", `\n`)
}

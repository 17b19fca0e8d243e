package main

import "testing"

func FuzzKeyFlagsLoseNoText(f *testing.F) {
	f.Add("a=1,b=2,c=3")
	f.Add("B=x,y,a==,,c=")
	f.Add("a=,a=,")
	f.Fuzz(func(t *testing.T, flag string) {
		key, err := parseKeyFlags([]string{flag}, []string{"a", "b", "c"})
		size := -1
		for name, value := range key {
			size += len("," + name + "=" + value)
		}
		if err == nil && size != len(flag) {
			t.Errorf("%q gives %q", flag, key)
		}
	})
}

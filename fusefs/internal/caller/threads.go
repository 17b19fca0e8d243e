package caller

// HasOneThread reports whether the caller is the only thread of its process. It is false for a hidden process.
func (c Caller) HasOneThread() bool {
	values, _ := readLabelled(procPath(c.Thread, "status"))
	return values["Threads"] == "1"
}

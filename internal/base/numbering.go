package base

// Numbering numbers distinct values from 0, in the order in which it meets them. Its zero value is empty.
type Numbering[T comparable] struct {
	Values []T // by number

	numbers map[T]int
	last    int
}

// Of returns a value's number. It is fastest for the value of the previous call.
func (n *Numbering[T]) Of(value T) int {
	if n.numbers == nil {
		n.numbers = map[T]int{}
	} else if n.Values[n.last] == value {
		return n.last
	}
	var isKnown bool
	if n.last, isKnown = n.numbers[value]; !isKnown {
		n.last, n.Values = len(n.Values), append(n.Values, value)
		n.numbers[value] = n.last
	}
	return n.last
}

package base

import "testing"

func TestAFullMemoEvictsTheLeastRecentlyUsed(t *testing.T) {
	var memo Memo[int, int]
	const fitting = capacityBytes / usualBytes
	for key := range fitting + 1 {
		_, _ = memo.Get(1, key, func() (int, error) { return key, nil })
		memo.Find(1, 0)
	}
	for key := range fitting + 1 {
		if value, found := memo.Find(1, key); found != (key != 1) || found && value != key {
			t.Errorf("key %d gives %d, %v", key, value, found)
		}
	}
	_, _ = memo.Get(2, 5, func() (int, error) { return 0, nil })
	for epoch := range uint64(3) {
		if _, found := memo.Find(epoch, 0); found {
			t.Errorf("a value outlasts its epoch, in epoch %d", epoch)
		}
	}
}

// The switches of broken Go code. A copy goes into each package that has some. See python/nexforge_switches.py.
package switches

import (
	nexforgeFmt "fmt"
	nexforgeOS "os"
	nexforgeStrings "strings"
	nexforgeSync "sync"
)

var nexforgeSwitches struct {
	once    nexforgeSync.Once
	on      map[int]bool
	reached *nexforgeOS.File
	test    string
	seen    nexforgeSync.Map
}

// A test may clear the environment.
var _ = nexforgeOn(-1)

func nexforgeOn(number int) bool {
	state := &nexforgeSwitches
	state.once.Do(nexforgeReadSwitches)
	if state.reached != nil && number >= 0 {
		if _, wasSeen := state.seen.Load(number); !wasSeen {
			state.seen.Store(number, true)
			nexforgeFmt.Fprintf(state.reached, "[%q, true, [%d], 0]\n", state.test, number)
		}
	}
	return state.on[number]
}

func nexforgeReadSwitches() {
	state, folder := &nexforgeSwitches, nexforgeOS.Getenv("NEXFORGE_SWITCHES")
	text, err := nexforgeOS.ReadFile(folder + "/on")
	if err != nil {
		panic(err)
	}
	state.on = map[int]bool{}
	for _, word := range nexforgeStrings.Fields(string(text)) {
		var number int
		nexforgeFmt.Sscan(word, &number)
		state.on[number] = true
	}
	state.test = nexforgeOS.Getenv("NEXFORGE_TEST")
	state.reached, _ = nexforgeOS.OpenFile(folder+"/reached", nexforgeOS.O_WRONLY|nexforgeOS.O_APPEND, 0)
}

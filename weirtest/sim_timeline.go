package weirtest

func (s *simulation) writeTimeline(*story) string { return "" }

	.text
	.fill 512, 1, 0xBB

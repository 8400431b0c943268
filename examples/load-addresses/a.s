	.text
	.fill 256, 1, 0xAA

    cartpole_repeat(tape + $end, $width, tape[$a]);

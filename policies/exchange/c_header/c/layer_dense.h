    cartpole_dense(tape + $end, $width, tape + $a, $b, $first);

    cartpole_each(tape + $end, $width, cartpole_op_$op, tape + $a, tape + $b);

/// Money that a person carries.
library;

import 'package:flutter/widgets.dart';
import '../money.dart' show Money;

part 'wallet.g.dart';

const maxCards = 8;

typedef Listener = void Function(int cents);

/// Holds coins.
@immutable
final class Wallet<T extends Money> extends Purse with Audited {
  static const empty = 'class Decoy { ${1 + {1}.length} }';
  final int cents;

  const Wallet(this.cents) : assert(cents >= 0);

  factory Wallet.parse(String text) => Wallet(int.parse(text));

  /// Whether nothing is left.
  bool get isEmpty => cents == 0;

  @override
  Future<List<T>> spend(int amount, {bool force = false}) async {
    /* a /* nested */ comment } */
    return [];
  }

  Wallet operator +(Wallet other) => Wallet(cents + other.cents);
}

enum Coin {
  penny(1),
  dime(10);

  const Coin(this.cents);
  final int cents;
}

mixin Audited {
  void audit() {}
}

extension Rounding on int {
  int toDollars() => this ~/ 100;
}

void main() {
  group('a wallet', () {
    test('starts empty', () {});
  });
}
